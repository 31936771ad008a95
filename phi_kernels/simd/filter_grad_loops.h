// The inner loops of the gradient of a 3x3 filter, by Winograd's F(4x4, 3x3) run backwards.
#pragma once

#include "simd/loops.h"

namespace phi::simd {

// A channels-last image, cut into tiles that start 4 pixels apart, counted over the batch.
struct TiledImage {
  const float* data;
  int64_t height, width, channels;
  int64_t tiles_down, tiles_across, pad_top, pad_left;
};

// Transformed tiles, as [panel of channels, point, `capacity` tiles, panel width].
struct TileValues {
  float* data;
  int64_t capacity;
};

struct FilterGradLoops {
  static constexpr int kTile = 4, kPoints = 36, kTaps = 9;
  // Puts `tiles` into `values`, whose first place is for the tile `first`.
  using Transform = void (*)(const TiledImage& image, Range tiles, int64_t first,
                             TileValues values);

  int panel_width;
  Transform transform_input, transform_out_grad;
  // For one panel of each, over `count` tiles. `taps` is [output channel, tap, input channel], and
  // is added to if `adds`.
  void (*multiply)(TileValues input, TileValues out_grad, int64_t count, bool adds, float* taps);
};

namespace avx2 {
extern const FilterGradLoops kFilterGradLoops;
}
namespace avx512 {
extern const FilterGradLoops kFilterGradLoops;
}

}  // namespace phi::simd
