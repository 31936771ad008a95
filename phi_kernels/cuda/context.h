#pragma once

#include "kernels/launchers.h"
#include "phi/core/device_context.h"

namespace phi::inline rt {

// The context of the native kernels.
class PHI_API GPUContext : public DeviceContext {
 public:
  static constexpr const char* kBackend = "cuda";
  static constexpr TypeTag kTag = TagOf(kBackend);
  static bool classof(const DeviceContext* context) { return context->tag() == kTag; }

  static GPUContext& ForThisThread();

  cudaStream_t stream() const;
  cuda::Queue queue() const;

  // Where a tensor lies. Asking orders this thread's stream behind the one that made the tensor, so
  // kernels take every input's address from here.
  void* Address(const DenseTensor& tensor) const;
  // For an argument that a kernel writes in place. It also waits for the reads queued elsewhere.
  void* AddressToOverwrite(const DenseTensor& tensor) const;
  cuda::Buffer BufferOf(const DenseTensor& tensor) const;
  // Without data if there is no tensor.
  cuda::Buffer BufferOf(const DenseTensor* tensor) const {
    return tensor ? BufferOf(*tensor) : cuda::Buffer{};
  }

  DenseTensor ToRowMajor(const DenseTensor& tensor) const override;

 protected:
  GPUContext();
};

// The same context, under the name that makes shared kernels call cuDNN and cuBLASLt.
class PHI_API GPUDNNContext final : public GPUContext {};

}  // namespace phi::inline rt
