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
};

// out = softmax(scale * q @ k^T + mask) @ v. The rows of `out` have no gaps.
struct Head {
  Matrix q, k, v, mask, out;
};

struct AttentionLoops {
  int64_t queries_per_block;
  int64_t (*scratch_size)(const Attention& sizes);
  void (*run)(const Attention& sizes, const Head& head, Range blocks, float* scratch);
};

}  // namespace phi::simd
