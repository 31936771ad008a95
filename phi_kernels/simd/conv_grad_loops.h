// The inner loops of a convolution's gradients, on raw memory.
#pragma once

#include "simd/range.h"

namespace phi::simd {

// A pixel, counted from a tile's corner.
struct Offset {
  int64_t row, column;
};

// What one tap of the filter joins. Taps are in row-major order.
struct Product {
  Offset source, target;
  // No earlier product has that target.
  bool is_first;
};

// A channels-last image, with the distance between its tiles.
struct Tiled {
  float* data;
  int64_t height, width, channels, step_y, step_x;
};

struct ConvGradArgs {
  const Product* products;
  int64_t product_count;
  Tiled source, target;
  // Tiles are counted over the batch.
  int64_t tiles, tiles_down, tiles_across;
  // As many as either image has channels.
  const float* zeros;
};

struct ConvGradLoops {
  // The most channels of each image that one call of `sum_over_tiles` takes.
  static constexpr int64_t kMaxChannels = 256;

  int panel_width;
  // For `sum_over_tiles`, in floats.
  int64_t scratch_size;
  // From a tap's [source channel, target channel], writes the `rows` of the matrix [panel, source
  // channel, panel width].
  void (*pack)(const ConvGradArgs& call, const float* tap, Range rows, float* matrix);
  // Computes `channels` of the target. False if a value is not finite.
  bool (*multiply)(const ConvGradArgs& call, const float* matrices, Range tiles, Range channels);
  // The transpose: reads both images and adds to `filter`, which is [tap, target channel, source
  // channel]. False if a value is not finite.
  bool (*sum_over_tiles)(const ConvGradArgs& call, Range tiles, Range source_channels,
                         Range target_channels, float* filter, float* scratch);
};

}  // namespace phi::simd
