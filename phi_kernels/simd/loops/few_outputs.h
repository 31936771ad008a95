// The direct convolution to a sound or a picture, whose few channels would leave most lanes empty.
// Vectors run along the input channels instead, and their lanes are added up at the end. The filter
// is packed as [output channel, tap, input channel].
#pragma once

#include "simd/loops/lanes.h"
#include "simd/loops/product.h"
#include "simd/loops/taps.h"

namespace phi::simd {
namespace {

PHI_INLINE bool HasFewOutputs(int64_t inputs, int64_t outputs) {
  return outputs <= 3 && inputs % kLanes == 0 && inputs >= 2 * kLanes * outputs;
}

void PackFewOutputs(const FilterView& filter, float* packed) {
  for (int64_t output = 0; output < filter.outputs; ++output) {
    for (int64_t tap = 0; tap < filter.height * filter.width; ++tap) {
      const float* from = filter.data + output * filter.output_stride +
                          tap / filter.width * filter.row_stride +
                          tap % filter.width * filter.column_stride;
      for (int64_t input = 0; input < filter.inputs; ++input) {
        *packed++ = from[input * filter.input_stride];
      }
    }
  }
}

void RunFewOutputs(const Convolution& conv, Range pixels) {
  const Taps taps(conv);
  const int64_t outputs = conv.result_channels;
  Cursor at(conv, pixels.begin);
  PixelGroup group;
  for (int64_t first = pixels.begin; first < pixels.end; first += kRows) {
    const int height = Min(kRows, pixels.end - first);
    group.first_pixel = first;
    taps.Point(conv, at, height, group);
    float results[kRows][kLanes] = {};
    const float* weights = conv.packed_filter;
    for (int64_t output = 0; output < outputs; ++output) {
      Vector sums[kRows] = {};
      for (int64_t tap = 0; tap < group.taps; ++tap, weights += group.depth) {
        const float* rows[kRows];  // A short group repeats its first pixel.
        PHI_UNROLL for (int i = 0; i < kRows; ++i) {
          rows[i] = group.rows[tap * group.row_step][i < height ? i : 0] + group.offsets[tap];
        }
        for (int64_t k = 0; k < group.depth; k += kLanes) {
          const Vector weight = LoadOnce(weights + k);
          PHI_UNROLL for (int i = 0; i < kRows; ++i) sums[i] += weight * Load(rows[i] + k);
        }
      }
      PHI_UNROLL for (int i = 0; i < kRows; ++i) results[i][output] = SumOfLanes(sums[i]);
    }
    for (int i = 0; i < height; ++i) {
      StorePart(conv, Load(results[i]), (first + i) * outputs, 0, outputs);
    }
  }
}

}  // namespace
}  // namespace phi::simd
