// The inner loops of softmax, on raw memory.
#pragma once

#include <cstdint>

namespace phi::simd {

// The fewest columns that `columns` takes: a vector of any instruction set.
inline constexpr int64_t kMinColumns = 16;
inline constexpr int64_t kMaxColumns = 512;

struct SoftmaxLoops {
  // The softmax, or its logarithm, of each row of a row-major matrix. `out` may be `x`.
  void (*rows)(const float* x, float* out, int64_t count, int64_t length, bool log);
  // The same down `width` adjacent columns of `length` rows, which are `step` apart.
  void (*columns)(const float* x, float* out, int64_t length, int64_t width, int64_t step,
                  bool log);

  // The steps of `rows`, for rows of at least kMinColumns.

  // Gives each row's largest element and its sum of exp(x - largest). The terms go to `out`, which
  // may be `x`. A NaN or +inf makes the sum NaN, and a row of -inf makes it 0. With a null `out` it
  // gives the sum less 1, with all its digits, for a logarithm.
  void (*exp_and_sum)(const float* x, float* out, int64_t count, int64_t length, float* largest,
                      float* sums);
  void (*scale)(float* row, int64_t length, float factor);
  // out = x - first - second.
  void (*subtract)(const float* x, float* out, int64_t length, float first, float second);
};

}  // namespace phi::simd
