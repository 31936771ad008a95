// The inner loops of a product by packed weights, on raw memory.
#pragma once

#include "simd/conv_loops.h"

namespace phi::simd {

// How weights are stored. Every format is widened to float32, exactly, before it is multiplied.
// An integer q stands for (q - zero point) * scale.
enum class WeightFormat { kF32, kBf16, kF16, kU8, kU4, kU2 };

inline constexpr int kWeightBits[] = {32, 16, 16, 8, 4, 2};  // By WeightFormat.

// A matrix with any strides.
struct MatrixView {
  const float* data;
  int64_t depth, columns, depth_stride, column_stride;
};

// Unsigned integers. Those of a column are neighbours, and fill each byte from its lowest bit.
struct IntegerMatrixView {
  const uint8_t* data;
  int64_t depth, columns, column_bytes;
};

// Panels of `panel_width` columns, one after the other, each as [depth, panel_width].
struct PackedWeights {
  const void* data;
  WeightFormat format;
  // For integers: `blocks` rows, one for each `block_size` of the depth, packed as kF32. Without
  // zero points, the middle of the integers' range stands for 0.
  const float *scales = nullptr, *zero_points = nullptr;
  int64_t block_size = 0, blocks = 0;
};

// result [rows, columns] = post_ops(input [rows, depth] @ weights), both row-major.
struct Matmul {
  const float* input;
  PackedWeights weights;
  float* result;
  int64_t depth, columns;
  PostOps post_ops;
  // Then fetching them ahead would only cost time.
  bool weights_are_cached = false;
};

struct MatmulLoops {
  int panel_width;
  // Into a float format. False if that lost a bit.
  bool (*pack)(const MatrixView& matrix, WeightFormat format, Range depths, Range panels,
               void* packed);
  void (*pack_integers)(const IntegerMatrixView& matrix, WeightFormat format, Range panels,
                        void* packed);
  // How many floats `run` needs for at most that many rows.
  int64_t (*scratch_size)(const Matmul& matmul, int64_t rows);
  // Each sum is taken in the order of the depth, whatever the format and the number of rows.
  void (*run)(const Matmul& matmul, Range rows, Range panels, float* scratch);
};

}  // namespace phi::simd
