// The inner loops of pooling, on raw memory.
#pragma once

#include "simd/range.h"

namespace phi::simd {

// The real elements of a window along one axis, and that axis's factor of an average's divisor.
struct Span {
  int64_t begin, end;
  float divisor;
};

// No window is empty.
struct Pooling {
  const float* image;
  float* result;
  bool is_max;
  int64_t height, width, channels, result_height, result_width;
  // One for each row and for each column of the result.
  const Span *rows, *columns;
  // All 0 unless the windows are evenly spaced, as `planes` needs them.
  int64_t window_width, stride_x, pad_left;
};

// The bounds of a row for `planes`: a vector of any instruction set, and with its padding.
inline constexpr int64_t kNarrowestPlane = 16, kWidestPlane = 2048;

struct PoolLoops {
  // With fewer channels, `pixels` uses no vectors.
  int64_t lanes;
  // Channels-last images. `rows` of the result count over the batch.
  void (*pixels)(const Pooling& pooling, Range rows, Range channels);
  // Row-major images. `rows` of the result count over the batch and the channels.
  void (*planes)(const Pooling& pooling, Range rows);
  // Row-major images with one window, which covers a plane of at least kNarrowestPlane elements.
  void (*whole_planes)(const Pooling& pooling, Range planes);
};

}  // namespace phi::simd
