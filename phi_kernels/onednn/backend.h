// What the backend's own files share.
#pragma once

#include <string>

#include "phi/onednn/layout.h"
#include "phi/onednn/primitive.h"

namespace phi::inline rt {
namespace onednn {

// The version and the instruction set.
std::string DescribeLibrary();

// If oneDNN once finds no memory for the code that it generates, it fails for good: on this thread,
// or for its gemm, which a primitive's first run generates, in the whole process. So we look first.
void RequireRoomForCode();

// oneDNN does its window arithmetic, and its offsets within one sample, in 32 bits.
inline bool FitsWindowKernels(std::initializer_list<DDim> images,
                              std::initializer_list<DDim> attributes) {
  constexpr int64_t kMaxElementsPerSample = 1 << 29, kLargestAttribute = 1 << 20;
  for (const DDim& image : images) {
    if (product(image.Slice(1, image.size())) >= kMaxElementsPerSample) return false;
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
