// The inner loops of layer, RMS, instance and group normalisation, on raw memory.
#pragma once

#include <cstdint>

#include "simd/range.h"

namespace phi::simd {

// x is [samples, groups, channels, pixels], and each group of a sample is normalised by itself.
struct Norm {
  int64_t groups, channels, pixels;
  bool centered;  // Or else the mean is taken to be 0.
  double epsilon;
  const float *x, *scale;
};

struct NormResults {
  float *out, *mean, *variance;
};

// Whole groups of one sample of a channels-last x: `width` channels, which lie side by side.
struct Strip {
  int64_t sample, first_channel, width;
};

// The doubles of scratch that a strip needs for each of its channels.
inline constexpr int64_t kStripScratch = 6;

// `sums` holds the gradient of the scale, and then that of the bias.
struct NormLoops {
  // For a row-major x, whose rows are the groups of all samples.
  void (*rows)(const Norm& norm, Range rows, const float* bias, const NormResults& results);
  // The same of x + residual, which goes to `total`. There is one group, of single pixels.
  void (*added_rows)(const Norm& norm, Range rows, const float* residual, const float* bias,
                     float* out, float* total);
  // Adds to `sums`.
  void (*rows_grad)(const Norm& norm, Range rows, const float* out_grad, float* x_grad,
                    double* sums);

  // These are always centered.
  void (*strip)(const Norm& norm, const Strip& strip, const float* bias, const NormResults& results,
                double* scratch);
  // Sets the strip's channels of `sums`.
  void (*strip_grad)(const Norm& norm, const Strip& strip, const float* out_grad, float* x_grad,
                     double* sums, double* scratch);
};

}  // namespace phi::simd
