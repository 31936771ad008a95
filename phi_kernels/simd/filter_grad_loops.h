// The inner loops of the gradient of a 3x3 filter, by Winograd's F(4x4, 3x3) run backwards.
#pragma once

#include "simd/range.h"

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

// An element of the gradient that its own magnitude does not clear.
struct Suspect {
  int32_t output, input, tap;
  // By how much the magnitudes of its products so far fall short, and their sum.
  float missing, sum;
};

// A stretch of a padded image that is laid out as [channel, sample, row, column].
struct Planes {
  static constexpr int kPiece = 64;  // A stretch is a whole number of them.

  float* data;
  int64_t batch, height, width;
  // From one channel to the next; and where in a channel the stretch begins.
  int64_t step, first;
  const uint8_t* is_needed;  // For each channel.
};

struct FilterGradLoops {
  static constexpr int kTile = 4, kPoints = 36, kTaps = 9;
  // The taps, and after them the `peak` of the guard's Limit.
  static constexpr int kPlanes = kTaps + 1;
  // Puts `tiles` into `values`, whose first place is for the tile `first`.
  using Transform = void (*)(const TiledImage& image, Range tiles, int64_t first,
                             TileValues values);

  int panel_width;
  Transform transform_input, transform_out_grad;
  // For one panel of each, over `count` tiles. `taps` is [output channel, plane, input channel],
  // and is added to if `adds`.
  void (*multiply)(TileValues input, TileValues out_grad, int64_t count, bool adds, float* taps);
  // Adds to each channel's sums of magnitudes and of squares, which fill whole panels.
  void (*measure)(const TiledImage& image, Range pixels, float* sums, float* energies);
  // Among finished `taps`, whose sums had up to `terms` tiles. Returns how many it wrote, or -1 if
  // a value is not finite.
  int64_t (*find_suspects)(const float* out_grad_norms, const float* input_norms, Range outputs,
                           Range inputs, int64_t terms, const float* taps, Suspect* suspects);
  // `zeros` has as many as the image has channels.
  void (*to_planes)(const TiledImage& image, const Planes& planes, Range pieces,
                    const float* zeros);
  // Adds each suspect's products in `pieces` pieces, or stops once nothing is missing.
  void (*add_products)(const Planes& input, const Planes& out_grad, int64_t pieces,
                       Suspect* suspects, int64_t count);
};

}  // namespace phi::simd
