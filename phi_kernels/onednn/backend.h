// What the backend's own files share.
#pragma once

#include <atomic>
#include <string>

#include "phi/onednn/layout.h"
#include "phi/onednn/primitive.h"

namespace phi::inline rt {
namespace onednn {

// The version and the instruction set.
std::string DescribeLibrary();

// Whether `matches` holds for any element of a float32 tensor without gaps. oneDNN promises nothing
// for NaN and infinities, so kernels look for them, and mend the result if there are any.
template <typename Predicate>
bool AnyOf(const DenseTensor& x, Predicate matches) {
  const float* values = x.data<float>();
  std::atomic<bool> found = false;
  ParallelFor(x.numel(), 1, [&](int64_t begin, int64_t end) {
    int any = 0;  // No early exit, so that the loop is vectorised.
#pragma GCC unroll 8
    for (int64_t i = begin; i < end; ++i) any |= -static_cast<int>(matches(values[i]));
    if (any) found = true;
  });
  return found;
}

// oneDNN does its window arithmetic, and its offsets within one sample, in 32 bits.
inline bool FitsWindowKernels(std::initializer_list<DDim> images,
                              std::initializer_list<DDim> attributes) {
  constexpr int64_t kMostElementsPerSample = 1 << 29, kLargestAttribute = 1 << 20;
  for (const DDim& image : images) {
    if (product(image.Slice(1, image.size())) >= kMostElementsPerSample) return false;
  }
  for (const DDim& values : attributes) {
    if (std::ranges::max(values) > kLargestAttribute) return false;
  }
  return true;
}

inline constexpr const char* kTooLargeForWindowKernels =
    "a sample, stride, dilation or padding is too large for oneDNN's 32-bit offsets";

}  // namespace onednn
}  // namespace phi::inline rt
