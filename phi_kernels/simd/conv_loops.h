// The inner loops of convolution, on raw memory.
#pragma once

#include "simd/elementwise_loops.h"
#include "simd/range.h"

namespace phi::simd {

// How many rows of a product are held in registers.
inline constexpr int kRows = 6;

// What happens to a result before it is stored: activation(result + bias + residual).
struct PostOps {
  // The two cheapest activations are applied in registers, and any other by its formula's loop.
  enum Kind { kNone, kClamp, kHardSwish, kFormula };

  const float* bias = nullptr;
  // Laid out like the result.
  const float* residual = nullptr;
  Kind kind = kNone;
  FormulaId formula = nullptr;
  // The formula's; for kClamp, the bounds.
  float attributes[kMaxAttributes] = {};
};

// A filter with any strides.
struct FilterView {
  const float* data;
  int64_t outputs, inputs, height, width;
  int64_t output_stride, input_stride, row_stride, column_stride;
};

// A convolution of channels-last images without groups.
struct Convolution {
  const float* image = nullptr;
  const float* packed_filter = nullptr;
  float* result = nullptr;
  int64_t height, width, channels;
  int64_t result_height, result_width, result_channels;
  int64_t filter_height, filter_width;
  int64_t stride_y, stride_x, dilation_y, dilation_x, pad_top, pad_left;
  // At least `channels` of them, for the padding.
  const float* zeros = nullptr;
  PostOps post_ops;
  // For run_depthwise: row r of the batch is at r & row_mask, so `image` may be a ring of rows.
  int64_t row_mask = -1;
};

struct WinogradLoops;

// Filters are packed in panels of `panel_width` output channels; the last is filled up.
struct ConvLoops {
  int panel_width;
  void (*pack_direct)(const FilterView& filter, Range panels, float* packed);
  void (*run_direct)(const Convolution& conv, Range pixels, Range panels);
  // A filter for each channel, packed as [row, column, channel]; `rows` count over the batch.
  void (*run_depthwise)(const Convolution& conv, Range rows);
  // A row of `channels` planes that lie `plane_size` apart, as a channels-last row.
  void (*interleave)(const float* from, int64_t plane_size, int64_t channels, int64_t width,
                     float* to);
  const WinogradLoops* winograd;
};

// The most filter positions that run_direct takes.
inline constexpr int kMaxTaps = 128;

}  // namespace phi::simd
