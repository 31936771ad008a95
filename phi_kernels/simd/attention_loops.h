// The inner loops of attention, on raw memory.
#pragma once

#include "simd/range.h"

namespace phi::simd {

struct Matrix {
  float* data;
  int64_t row_step, column_step;
};

// q is [queries, depth], k [keys, depth], v [keys, width] and the mask [queries, keys].
struct Attention {
  int64_t queries, keys, depth, width;
  float scale;
  bool nan_as_zero;  // for the weights
};

// A mask of at most this hides its key from any query that has a score of a usual size.
inline constexpr float kHidingMask = -1e30f;

// out = softmax(where(kept != 0, scale * q @ k^T, 0) + mask) @ v. The rows of q, k, v and out have
// no gaps. The others may be null, but `kept` and `reach` need a mask.
struct Head {
  Matrix q, k, v, out, mask, kept;
  // One column: the mask hides all keys after so many.
  Matrix reach;
};

// Both take `scratch_size` floats of scratch.
struct AttentionLoops {
  int64_t (*scratch_size)(const Attention& sizes);
  // `queries` begins at a multiple of the lanes. `has_keys` says that the last call with this
  // scratch had the same k and v.
  void (*run_blocks)(const Attention& sizes, const Head& head, Range queries, bool has_keys,
                     float* scratch);
  // For too few queries to fill the lanes.
  void (*run_rows)(const Attention& sizes, const Head& head, float* scratch);
};

}  // namespace phi::simd
