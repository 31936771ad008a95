// A filter for each channel. A vector holds neighbouring channels of one pixel.
//
// Channels do not mix, so each lane is a small convolution of its own, and loads limit the speed,
// not multiplications. The usual filters keep a row of their weights and seven or eight
// neighbouring results in registers, and slide along the image row, so that a value is loaded once
// for all the windows that hold it. Any other filter loads a value for each product.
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

// Where a window begins, with the rows counted over the batch.
struct Corner {
  PHI_INLINE int64_t Offset(const Convolution& conv, int64_t tap_row, int64_t tap_column) const {
    const int64_t y = (row + tap_row * conv.dilation_y) & conv.row_mask;
    return (y * conv.width + column + tap_column * conv.dilation_x) * conv.channels;
  }

  int64_t row, column;
};

// kCount neighbouring pixels that use the same taps, over kWidth vectors of channels at a time.
// Returns the first channel that is left over.
template <int kCount, int kWidth>
PHI_INLINE int64_t DepthwiseBlock(const Convolution& conv, Corner window, int64_t offset,
                                  Range rows, Range columns, int64_t channel) {
  const int64_t channels = conv.channels, pixel_step = conv.stride_x * channels;
  const int64_t column_step = conv.dilation_x * channels;
  for (; channel + kWidth * kLanes <= channels; channel += kWidth * kLanes) {
    Vector sums[kCount][kWidth] = {};
    for (int64_t row = rows.begin; row < rows.end; ++row) {
      int64_t at = window.Offset(conv, row, columns.begin) + channel;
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
    StoreBlock(conv, sums, offset, channels, 0, [=](int j) { return channel + j * kLanes; });
  }
  return channel;
}

template <int kCount>
void DepthwisePixels(const Convolution& conv, Corner window, int64_t offset, Range rows,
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
        const int64_t at = window.Offset(conv, row, column) + i * conv.stride_x * channels;
        const int64_t tap = row * conv.filter_width + column;
        sum += LoadSome(conv.packed_filter + tap * channels + channel, count) *
               LoadSome(conv.image + at + channel, count);
      }
    }
    StorePart(conv, sum, offset + i * channels + channel, channel, count);
  }
}

void AnyDepthwise(const Convolution& conv, Range result_rows) {
  constexpr int kTogether = 4;
  const int64_t reach = (conv.filter_width - 1) * conv.dilation_x;
  for (int64_t index = result_rows.begin; index < result_rows.end; ++index) {
    const int64_t top = index % conv.result_height * conv.stride_y - conv.pad_top;
    const Range rows = Inside(top, conv.filter_height, conv.dilation_y, conv.height);
    const int64_t image_row = index / conv.result_height * conv.height + top;
    for (int64_t x = 0; x < conv.result_width;) {
      const int64_t left = x * conv.stride_x - conv.pad_left;
      const Corner window{image_row, left};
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

// Prefetching costs more than it gains while the image fits the second-level cache.
PHI_INLINE bool IsLarge(const Convolution& conv) {
  return conv.row_mask < 0 && conv.height * conv.width * conv.channels > 1 << 18;
}

// Where the pixels lie that are needed next.
enum Prefetching { kBelow, kToTheRight };

// The usual filters. Each value is loaded once for all the kCount neighbouring results that use it.
// It goes down one narrow strip of the result after the other, so that the rows that neighbouring
// results share stay in the L1 cache.
template <int kTaps, int kStride, int kCount, Prefetching kPrefetching = kBelow>
void SlidingDepthwise(const Convolution& given, Range result_rows) {
  constexpr int kColumns = (kCount - 1) * kStride + kTaps, kMargin = kTaps / 2;
  const Convolution conv = given;  // A copy, which no store can be taken to change.
  const int64_t channels = conv.channels, row_size = conv.width * channels;
  const bool is_large = IsLarge(conv);
  const int64_t first_sample = result_rows.begin / conv.result_height,
                first_y = result_rows.begin % conv.result_height;
  for (int64_t x = 0; x < conv.result_width; x += kCount) {
    x = Min(x, conv.result_width - kCount);
    const int64_t left = x * kStride - conv.pad_left;
    int64_t sample = first_sample, y = first_y;
    for (int64_t index = result_rows.begin; index < result_rows.end; ++index, ++y) {
      if (y == conv.result_height) y = 0, ++sample;
      const int64_t top = y * conv.stride_y - conv.pad_top, image_row = sample * conv.height + top;
      const Range rows = Inside(top, conv.filter_height, 1, conv.height);
      const int64_t offset = (index * conv.result_width + x) * channels;
      int64_t next_image = (image_row + conv.filter_height) * row_size + left * channels;
      if (kPrefetching == kToTheRight) next_image += kColumns * channels + 512 - 2 * row_size;
      int64_t image_after = next_image + row_size;
      for (int64_t channel = 0; channel < channels; channel += kLanes) {
        channel = Min(channel, channels - kLanes);
        if (is_large) {
          constexpr int kSize = (kPrefetching == kBelow ? kColumns : kCount * kStride) * kLanes;
          PrefetchRun<kSize>(conv.image, next_image);
          if (conv.stride_y > 1) PrefetchRun<kSize>(conv.image, image_after);
        }
        Vector sums[kCount][1] = {};
        for (int64_t row = rows.begin; row < rows.end; ++row) {
          Vector weights[kTaps];
          PHI_UNROLL for (int tap = 0; tap < kTaps; ++tap) {
            weights[tap] = Load(conv.packed_filter + (row * kTaps + tap) * channels + channel);
          }
          int64_t at = ((image_row + row) & conv.row_mask) * row_size + left * channels + channel;
          PHI_UNROLL for (int column = 0; column < kColumns; ++column, Advance(at, channels)) {
            if (column < kMargin && left + column < 0) continue;
            if (column >= kColumns - kMargin && left + column >= conv.width) continue;
            const Vector value = LoadOnce(conv.image + at);
            PHI_UNROLL for (int i = 0; i < kCount; ++i) {
              const int tap = column - i * kStride;
              if (tap >= 0 && tap < kTaps) sums[i][0] += value * weights[tap];
            }
          }
        }
        StoreBlock(conv, sums, offset, channels, 0, [=](int) { return channel; });
      }
    }
  }
}

template <int kTaps>
void RunSliding(const Convolution& conv, Range rows) {
  // At stride 2 few rows are shared, and memory sets the pace. It is fastest when read in order.
  if (kTaps == 3 && conv.stride_x == 2 && conv.stride_y == 2 && IsLarge(conv)) {
    for (int64_t row = rows.begin; row < rows.end; ++row) {
      SlidingDepthwise<3, 2, 4, kToTheRight>(conv, {row, row + 1});
    }
    return;
  }
  const int64_t width = conv.result_width;
  const bool by_eight = width >= 8 && (width + 7) / 8 * 8 <= (width + 6) / 7 * 7;
  if (conv.stride_x == 1)
    return (by_eight ? SlidingDepthwise<kTaps, 1, 8> : SlidingDepthwise<kTaps, 1, 7>)(conv, rows);
  (by_eight ? SlidingDepthwise<kTaps, 2, 8> : SlidingDepthwise<kTaps, 2, 7>)(conv, rows);
}

void RunDepthwise(const Convolution& conv, Range rows) {
  const int64_t taps = conv.filter_width;
  const int64_t pad_right =
      (conv.result_width - 1) * conv.stride_x + taps - conv.pad_left - conv.width;
  if (conv.channels >= kLanes && conv.result_width >= 7 && conv.stride_x <= 2 &&
      conv.stride_y <= 2 && conv.dilation_x == 1 && conv.dilation_y == 1 &&
      Max(conv.pad_left, pad_right) <= taps / 2) {
    if (taps == 3) return RunSliding<3>(conv, rows);
    if (taps == 5) return RunSliding<5>(conv, rows);
    if (taps == 7) return RunSliding<7>(conv, rows);
  }
  AnyDepthwise(conv, rows);
}

}  // namespace
}  // namespace phi::simd
