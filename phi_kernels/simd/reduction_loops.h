// The inner loops of reductions, on raw memory.
#pragma once

#include <cstdint>

#include "simd/range.h"

namespace phi::simd {

// The running totals of this many columns stay in the first-level cache.
inline constexpr int64_t kStripColumns = 512;

// Row-major [outer, length, inner], to be reduced to [outer, inner]. The length is cut into
// `pieces` of `piece` terms, and `inner` into `strips`. Tasks are [outer, pieces, strips].
struct MiddleAxis {
  int64_t outer, length, inner, piece, pieces, strips;
};

// Each result is its total divided by `divisor`.
template <typename Total>
struct Reducer {
  // With one piece it writes to `out`, and with more to `partials`, [outer, pieces, inner].
  void (*run)(const MiddleAxis& axis, Range tasks, const float* x, Total divisor, Total* partials,
              float* out);
  void (*join_pieces)(const MiddleAxis& axis, Total divisor, Total* partials, float* out);
};

// Adds one pixel to a running total for each of its channels.
template <typename T>
using AddPixel = void (*)(const T* pixel, double* sums, int64_t channels);

struct ReductionLoops {
  Reducer<double> sum;
  Reducer<float> max, min;  // A NaN wins.

  AddPixel<int8_t> add_int8_pixel;
  AddPixel<uint8_t> add_uint8_pixel;
  AddPixel<float> add_float_pixel;
  void (*divide)(double* sums, int64_t count, double divisor);

  // Whether any is NaN, or at most `limit`.
  bool (*any_not_above)(const float* values, int64_t count, float limit);
  // For maxima of no elements: turns the lowest finite float into `lowest`.
  void (*replace_lowest)(float* maxima, int64_t count, float lowest);
};

}  // namespace phi::simd
