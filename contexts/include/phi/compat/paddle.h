// Paddle's spellings that the output of `phi-kernels migrate` relies on.
#pragma once

#include <cstdint>
#include <variant>
#include <vector>

#include "phi/compat/enforce.h"
#include "phi/core/kernel_registry.h"

namespace phi {

namespace dtype {
using ::phi::bfloat16;
using ::phi::float16;
}  // namespace dtype

template <typename T = int64_t>
std::vector<T> vectorize(const DDim& dims) {
  return std::vector<T>(dims.begin(), dims.end());
}

template <typename T>
DDim make_ddim(const std::vector<T>& sizes) {
  return DDim(sizes.begin(), sizes.end());
}
inline DDim make_ddim(std::initializer_list<int64_t> sizes) { return DDim(sizes); }

inline DDim slice_ddim(const DDim& dims, int first, int last) { return dims.Slice(first, last); }

namespace compat {

// Legacy code calls mutable_data again to get at what it wrote, so memory that fits is kept.
template <typename T>
T* Alloc(const DeviceContext& dev_ctx, DenseTensor* tensor) {
  const bool fits = tensor->initialized() && tensor->dtype() == kDataTypeOf<T> &&
                    tensor->place() == dev_ctx.GetPlace() && !tensor->opaque_layout() &&
                    tensor->is_contiguous();
  return fits ? tensor->data<T>() : dev_ctx.Alloc<T>(tensor);
}

}  // namespace compat
}  // namespace phi

namespace paddle {

using ::phi::optional;
using std::get;

namespace platform {
inline bool is_cpu_place(phi::Place place) { return place == phi::CPUPlace(); }
}  // namespace platform

}  // namespace paddle
