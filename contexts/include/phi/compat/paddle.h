// Paddle's spellings that the output of `phi-kernels migrate` relies on.
#pragma once

#include <cstdint>
#include <variant>
#include <vector>

#include "phi/compat/enforce.h"
#include "phi/core/cpu_context.h"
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

inline DDim flatten_to_2d(const DDim& dims, int axis) {
  return {product(dims.Slice(0, axis)), product(dims.Slice(axis, dims.size()))};
}

namespace compat {
// For a helper that is given no context.
inline const CPUContext& HostContext() { return CPUContext::ForThisThread(); }

struct NoLog {
  template <typename Value>
  const NoLog& operator<<(const Value&) const {
    return *this;
  }
};
}  // namespace compat

}  // namespace phi

namespace paddle {

using std::get;

namespace platform {
inline bool is_cpu_place(phi::Place place) { return place == phi::CPUPlace(); }
}  // namespace platform

namespace framework {
using Tensor = ::phi::DenseTensor;
using LoDTensor = ::phi::DenseTensor;
using ::phi::DDim;
}  // namespace framework

namespace operators {
using Tensor = ::phi::DenseTensor;
using LoDTensor = ::phi::DenseTensor;
}  // namespace operators

}  // namespace paddle

// As in Paddle with logging off, the operands are not evaluated.
#ifndef VLOG
#define VLOG(level) \
  while (false) ::phi::compat::NoLog()
#endif
