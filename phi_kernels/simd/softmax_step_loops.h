// The steps around a softmax that every instruction set has, on raw memory. All but the first work
// on a range of the rows of row-major matrices, which are `length` long.
#pragma once

#include <cstdint>

#include "simd/range.h"

namespace phi::simd {

struct SoftmaxStepLoops {
  // row = row * scale + mask, whose step is 1, or else 0 for a single number.
  void (*scale_and_mask)(float* row, int64_t length, float scale, const float* mask,
                         int64_t mask_step);

  // A softmax is `subtract_largest`, exp, and then one of the two others.
  void (*subtract_largest)(Range rows, int64_t length, const float* x, float* distances);
  void (*divide_by_sum)(Range rows, int64_t length, float* terms);
  // Replaces the terms with the distances less the logarithm of the terms' sum.
  void (*subtract_log_sum)(Range rows, int64_t length, const float* distances, float* terms);

  void (*grad)(Range rows, int64_t length, const float* y, const float* dy, float* dx);
  // `dx` comes as exp(y).
  void (*log_grad)(Range rows, int64_t length, const float* dy, float* dx);
};

}  // namespace phi::simd
