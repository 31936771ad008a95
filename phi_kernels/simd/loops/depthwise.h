// A filter for each channel. A vector holds neighbouring channels of one pixel.
#pragma once

#include "simd/loops/product.h"

namespace phi::simd {
namespace {

// The filter rows, or columns, that fall inside the image for a window that begins at `start`.
PHI_INLINE Range Inside(int64_t start, int64_t taps, int64_t dilation, int64_t size) {
  Range inside{0, taps};
  while (inside.begin < taps && start + inside.begin * dilation < 0) ++inside.begin;
  while (inside.end > inside.begin && start + (inside.end - 1) * dilation >= size) --inside.end;
  return inside;
}

// kCount neighbouring pixels that use the same taps, over kWidth vectors of channels at a time.
// Returns the first channel that is left over.
template <int kCount, int kWidth>
PHI_INLINE int64_t DepthwiseBlock(const Convolution& conv, int64_t window, int64_t offset,
                                  Range rows, Range columns, int64_t channel) {
  const int64_t channels = conv.channels, pixel_step = conv.stride_x * channels;
  const int64_t row_step = conv.dilation_y * conv.width * channels;
  const int64_t column_step = conv.dilation_x * channels;
  for (; channel + kWidth * kLanes <= channels; channel += kWidth * kLanes) {
    Vector sums[kCount][kWidth] = {};
    for (int64_t row = rows.begin; row < rows.end; ++row) {
      int64_t at = window + row * row_step + columns.begin * column_step + channel;
      const float* weights =
          conv.packed_filter + (row * conv.filter_width + columns.begin) * channels + channel;
      for (int64_t n = columns.end - columns.begin; n > 0; --n) {
        PHI_UNROLL for (int j = 0; j < kWidth; ++j) {
          const Vector weight = Load(weights + j * kLanes);
          PHI_UNROLL for (int i = 0; i < kCount; ++i) {
            sums[i][j] += weight * Load(conv.image + at + i * pixel_step + j * kLanes);
          }
        }
        at += column_step;
        weights += channels;
      }
    }
    FinishBlock(conv, sums, offset, channels, 0, [=](int j) { return channel + j * kLanes; });
  }
  return channel;
}

template <int kCount>
void DepthwisePixels(const Convolution& conv, int64_t window, int64_t offset, Range rows,
                     Range columns) {
  int64_t channel =
      DepthwiseBlock<kCount, kCount == 1 ? 4 : 2>(conv, window, offset, rows, columns, 0);
  const int64_t channels = conv.channels;
  while (channel < channels && channels >= kLanes) {
    channel = DepthwiseBlock<kCount, 1>(conv, window, offset, rows, columns,
                                        VectorStart(channel, channels));
  }
  const int64_t count = channels - channel;
  for (int i = 0; i < kCount && count > 0; ++i) {
    Vector sum = {};
    for (int64_t row = rows.begin; row < rows.end; ++row) {
      for (int64_t column = columns.begin; column < columns.end; ++column) {
        const int64_t pixel =
            row * conv.dilation_y * conv.width + column * conv.dilation_x + i * conv.stride_x;
        const int64_t tap = row * conv.filter_width + column;
        sum += LoadSome(conv.packed_filter + tap * channels + channel, count) *
               LoadSome(conv.image + (window + pixel * channels + channel), count);
      }
    }
    FinishSome(conv, sum, offset + i * channels + channel, channel, count);
  }
}

void RunDepthwise(const Convolution& conv, Range result_rows) {
  constexpr int kTogether = 4;
  const int64_t reach = (conv.filter_width - 1) * conv.dilation_x;
  for (int64_t index = result_rows.begin; index < result_rows.end; ++index) {
    const int64_t top = index % conv.result_height * conv.stride_y - conv.pad_top;
    const Range rows = Inside(top, conv.filter_height, conv.dilation_y, conv.height);
    const int64_t image_row = index / conv.result_height * conv.height + top;
    for (int64_t x = 0; x < conv.result_width;) {
      const int64_t left = x * conv.stride_x - conv.pad_left;
      const int64_t window = (image_row * conv.width + left) * conv.channels;
      const int64_t offset = (index * conv.result_width + x) * conv.channels;
      if (left >= 0 && x + kTogether <= conv.result_width &&
          left + (kTogether - 1) * conv.stride_x + reach < conv.width) {
        DepthwisePixels<kTogether>(conv, window, offset, rows, {0, conv.filter_width});
        x += kTogether;
      } else {
        DepthwisePixels<1>(conv, window, offset, rows,
                           Inside(left, conv.filter_width, conv.dilation_x, conv.width));
        ++x;
      }
    }
  }
}

}  // namespace
}  // namespace phi::simd
