// The inner loops that carry out a scheme: see scheme.h.
#pragma once

#include "simd/loops.h"

namespace phi::simd {

// A run of channels in one pixel, counted from a tile's corner.
struct Term {
  int64_t row, column, channel;
  bool is_negative = false;
  // In a target: no earlier product has written there.
  bool is_first = false;
};

// Of 1, 2 or 4 terms, the first of which is positive.
struct Sum {
  static constexpr int kMostTerms = 4;

  int count;
  Term terms[kMostTerms];
};

// The source's sum times the filter's is added to each term of the target. The filter is taken as
// an image, with a row for each tap, a column for each source channel, and the target's channels.
struct Product {
  Sum source, filter, target;
  // Products with the same filter sum share a packed matrix.
  int64_t matrix = 0;
  bool repeats_source = false, repeats_target = false;
};

// A channels-last image, with the distance between its tiles.
struct Tiled {
  float* data;
  int64_t height, width, channels, step_y, step_x;
};

struct SchemeCall {
  const Product* products;
  int64_t product_count;
  Tiled source, target;
  // The length of a term's run of channels.
  int64_t source_run, target_run;
  // Tiles are counted over the batch.
  int64_t tiles, tiles_down, tiles_across;
  // As many as either image has channels.
  const float* zeros;
  // For `multiply`.
  Finish finish = {};
};

struct SchemeLoops {
  // The most channels of each image that one call of `sum_over_tiles` takes.
  static constexpr int64_t kMostChannels = 256;
  static constexpr int64_t kSquare = 16;

  int panel_width;
  // For either of the last two, in floats.
  int64_t scratch_size;
  // Writes the `rows` of the matrix [panel, source_run, panel width].
  void (*pack)(const SchemeCall& call, const Tiled& filter, const Sum& sum, Range rows,
               float* matrix);
  // The same from a 1x1 filter that is [target channel, source channel]. Both runs and both ends of
  // `rows` are multiples of kSquare.
  void (*pack_transposed)(const SchemeCall& call, const float* filter, const Sum& sum, Range rows,
                          float* matrix);
  // Computes `channels` of each run of the target. False if a value is not finite.
  bool (*multiply)(const SchemeCall& call, const float* matrices, Range tiles, Range channels,
                   float* scratch);
  // The transpose: reads both images and adds to `filter`, which is [tap, target channel, source
  // channel]. False if a value is not finite.
  bool (*sum_over_tiles)(const SchemeCall& call, Range tiles, Range source_channels,
                         Range target_channels, float* filter, float* scratch);
};

namespace avx2 {
extern const SchemeLoops kSchemeLoops;
}
namespace avx512 {
extern const SchemeLoops kSchemeLoops;
}

}  // namespace phi::simd
