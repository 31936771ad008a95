// The inner loop of resizing along one axis, on raw memory.
#pragma once

#include <cstdint>

#include "simd/range.h"

namespace phi::simd {

// The host passes its own taps, which are laid out alike.
struct [[gnu::may_alias]] WeightedSource {
  int64_t source;
  double weight;
};

struct ResampleLoops {
  // Row i of `out` is the sum of the rows of `in` that taps[starts[i]] up to taps[starts[i + 1]]
  // name, each times its weight. Rows are `inner` long.
  void (*mix)(const WeightedSource* taps, const int64_t* starts, Range rows, const float* in,
              int64_t inner, float* out);
};

}  // namespace phi::simd
