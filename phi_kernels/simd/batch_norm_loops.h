// The inner loops of batch normalisation, on raw memory.
#pragma once

#include <cstdint>

#include "simd/range.h"

namespace phi::simd {

// Memory as [rows, channels, run]: samples with a run of pixels, or pixels with a run of 1.
struct ChannelRuns {
  int64_t channels, run;
};

// Arrays other than x, dy and out have an element for each channel.
struct BatchNormLoops {
  // These add up a range of the elements of every channel. `sums` is [2, channels].

  // The sums of x - origin, and of its square.
  void (*sum_distances)(ChannelRuns layout, Range elements, const float* x, const double* origin,
                        double* sums);
  // The sums of dy, and of dy * (x - mean).
  void (*sum_gradients)(ChannelRuns layout, Range elements, const float* x, const float* dy,
                        const float* mean, double* sums);

  // These fill a range of lines. A line is a run, or if those are 1 long, a row.

  // (x - mean) * factor + bias.
  void (*normalize)(ChannelRuns layout, Range lines, const float* x, const float* mean,
                    const float* factor, const float* bias, float* out);
  // (dy - shift - (x - mean) * slope) * factor.
  void (*grad)(ChannelRuns layout, Range lines, const float* x, const float* dy, const float* mean,
               const float* shift, const float* slope, const float* factor, float* out);
  // dy * factor.
  void (*scale)(ChannelRuns layout, Range lines, const float* dy, const float* factor, float* out);
};

}  // namespace phi::simd
