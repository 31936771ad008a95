#include "phi/core/device_context.h"

#include "phi/core/cpu_context.h"
#include "phi/core/registry.h"
#include "phi/core/strided.h"

namespace phi::inline rt {
namespace {

const CallOptions kOutsideAnyCall;

}  // namespace

DeviceContext::DeviceContext(TypeTag tag, Allocator& allocator)
    : tag_(tag), allocator_(allocator), options_(&kOutsideAnyCall) {}

DeviceContext::~DeviceContext() = default;

DenseTensor DeviceContext::Empty(const MetaTensor& meta, const DDim& order) const {
  if (meta.numel() == MetaTensor::kUnknownSize) [[unlikely]] {
    Throw(ErrorCode::kInternal, "the kernel must Resize a ", meta, " before it allocates that");
  }
  auto storage = allocator().Allocate(meta.numel() * SizeOf(meta.dtype()));
  void* data = storage->data();
  return DenseTensor(meta, std::move(storage), data, DenseStrides(meta.dims(), order));
}

DenseTensor DeviceContext::ToRowMajor(const DenseTensor& tensor) const {
  if (tensor.opaque_layout()) return RowMajorCopy(tensor);
  DenseTensor copy = Empty(tensor);  // From the call's allocator.
  CopyInto(tensor, &copy);
  return copy;
}

const Attribute& DeviceContext::GetDnnAttr(std::string_view name) const {
  if (const Attribute* value = extras().Find(name)) return *value;
  for (const ExtraInfo* extra : Registry::Current().extras()) {
    if (extra->IsCalled(name)) return extra->default_value;
  }
  Throw(ErrorCode::kInternal, "the kernel reads the extra '", name, "', which no spec declares");
}

CPUContext& CPUContext::ForThisThread() {
  thread_local CPUContext context;
  return context;
}

}  // namespace phi::inline rt
