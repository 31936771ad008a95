// Memory that the host cannot read. The backend that owns it supplies these operations, so the
// core and the bindings need none of its headers.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>

#include "phi/core/allocator.h"
#include "phi/core/dense_tensor.h"

namespace phi::inline rt {

class PHI_API Device {
 public:
  // A stream's handle, as DLPack and the CUDA Array Interface write it.
  using StreamId = uintptr_t;

  virtual ~Device();

  virtual Allocator& allocator() = 0;

  // From and to the host. Both have finished when they return.
  virtual DenseTensor Upload(const DenseTensor& tensor) = 0;
  virtual DenseTensor Download(const DenseTensor& tensor) = 0;
  // A new row-major tensor on the device.
  virtual DenseTensor Clone(const DenseTensor& tensor) = 0;
  // Between two tensors on the device, of one shape and dtype, that do not overlap. Calls in place
  // need it; the default refuses them.
  virtual void CopyInto(const DenseTensor& source, const DenseTensor& target);
  // Waits for the calling thread's work.
  virtual void Synchronize() = 0;

  // The calling thread's.
  virtual StreamId stream() = 0;
  // Takes another library's memory, which that library has made ready on `stream()`.
  virtual std::shared_ptr<Storage> Borrow(std::shared_ptr<Storage> foreign) = 0;
  // Gives another library access. The tensor is then ready on `stream()`, and on `consumer`.
  virtual void Lend(const DenseTensor& tensor, std::optional<StreamId> consumer) = 0;
};

// Null until a backend has set it. It is never destroyed.
PHI_API Device* GpuDevice();
PHI_API void SetGpuDevice(Device* device);

// `tensor` itself if it is there already.
PHI_API DenseTensor ToPlace(const DenseTensor& tensor, Place place);
// RowMajorCopy, wherever the tensor is.
PHI_API DenseTensor Clone(const DenseTensor& tensor);

}  // namespace phi::inline rt
