// Convolution as a product whose rows are pointers into the image, so nothing is copied.
#pragma once

#include "simd/loops/product.h"

namespace phi::simd {
namespace {

// The weights that are used together should stay in the second-level cache.
constexpr int64_t kChunkElements = 1 << 15;

// Whether only the first half of the panel is used.
PHI_INLINE bool IsNarrow(int64_t panel, int64_t channels) {
  return channels - panel * kPanelWidth <= kPanelWidth / 2;
}

void PackDirect(const FilterView& given, Range panels, float* packed) {
  const FilterView filter = given;  // A copy, which no store can be taken to change.
  const int64_t taps = filter.height * filter.width;
  for (int64_t panel = panels.begin; panel < panels.end; ++panel) {
    float* to = packed + panel * taps * filter.inputs * kPanelWidth;
    const int width = IsNarrow(panel, filter.outputs) ? kPanelWidth / 2 : kPanelWidth;
    for (int64_t tap = 0; tap < taps; ++tap) {
      const int64_t row = tap / filter.width, column = tap % filter.width;
      for (int64_t input = 0; input < filter.inputs; ++input, to += kPanelWidth) {
        for (int j = 0; j < width; j += kLanes) {
          Store(to + j, GatherWeights(filter, panel * kPanelWidth + j, input, row, column));
        }
      }
    }
  }
}

// Up to kRows result pixels, with the image row that each tap reads for each of them.
struct PixelGroup {
  const float* rows[kMostTaps][kRows];
  int64_t taps, depth, first_pixel;
};

template <int kHeight, int kWidth>
void DirectBlock(const Convolution& conv, const PixelGroup& group, const float* panel,
                 int64_t channel, Lookahead& ahead) {
  Vector sums[kHeight][kWidth] = {};
  for (int64_t tap = 0; tap < group.taps; ++tap, panel += group.depth * kPanelWidth) {
    Accumulate(sums, group.rows[tap], panel, group.depth, ahead);
  }
  const int64_t channels = conv.result_channels, offset = group.first_pixel * channels;
  if (channels >= kLanes) {
    return FinishBlock(conv, sums, offset, channels, 0,
                       [=](int j) { return Least(channel + j * kLanes, channels - kLanes); });
  }
  Vector spilled[kHeight];
  PHI_UNROLL for (int i = 0; i < kHeight; ++i) spilled[i] = sums[i][0];
  for (int i = 0; i < kHeight; ++i)
    FinishSome(conv, spilled[i], offset + i * channels, 0, channels);
}

template <int kWidth>
constexpr void (*kDirectBlocks[kRows])(const Convolution&, const PixelGroup&, const float*, int64_t,
                                       Lookahead&) = {
    DirectBlock<1, kWidth>, DirectBlock<2, kWidth>, DirectBlock<3, kWidth>,
    DirectBlock<4, kWidth>, DirectBlock<5, kWidth>, DirectBlock<6, kWidth>};

// Walks the result's pixels in order.
struct Cursor {
  Cursor(const Convolution& conv, int64_t pixel)
      : x(pixel % conv.result_width),
        y(pixel / conv.result_width % conv.result_height),
        sample(pixel / conv.result_width / conv.result_height) {}

  void Advance(const Convolution& conv) {
    if (++x < conv.result_width) return;
    x = 0;
    if (++y < conv.result_height) return;
    y = 0;
    ++sample;
  }

  int64_t x, y, sample;
};

// Which pixel each tap reads.
struct Taps {
  explicit Taps(const Convolution& conv)
      : last_top(conv.height - 1 - (conv.filter_height - 1) * conv.dilation_y),
        last_left(conv.width - 1 - (conv.filter_width - 1) * conv.dilation_x) {
    // Without padding, a whole filter row reads one run of memory, and is one tap.
    const bool rows_are_runs = conv.dilation_x == 1 && conv.pad_left == 0 && conv.pad_top == 0 &&
                               (conv.result_width - 1) * conv.stride_x <= last_left &&
                               (conv.result_height - 1) * conv.stride_y <= last_top;
    columns = rows_are_runs ? 1 : conv.filter_width;
    for (int64_t row = 0; row < conv.filter_height; ++row) {
      for (int64_t column = 0; column < columns; ++column) {
        offsets[count++] =
            (row * conv.dilation_y * conv.width + column * conv.dilation_x) * conv.channels;
      }
    }
  }

  PHI_INLINE void Point(const Convolution& conv, const Cursor& at, PixelGroup& group, int i) const {
    const int64_t top = at.y * conv.stride_y - conv.pad_top;
    const int64_t left = at.x * conv.stride_x - conv.pad_left;
    const int64_t window = ((at.sample * conv.height + top) * conv.width + left) * conv.channels;
    if (top >= 0 && top <= last_top && left >= 0 && left <= last_left) [[likely]] {
      const float* const first = conv.image + window;
#pragma GCC unroll 1
      for (int64_t tap = 0; tap < count; ++tap) group.rows[tap][i] = first + offsets[tap];
      return;
    }
    for (int64_t row = 0, tap = 0; row < conv.filter_height; ++row) {
      for (int64_t column = 0; column < columns; ++column, ++tap) {
        const int64_t y = top + row * conv.dilation_y, x = left + column * conv.dilation_x;
        const bool inside = y >= 0 && y < conv.height && x >= 0 && x < conv.width;
        group.rows[tap][i] = inside ? conv.image + (window + offsets[tap]) : conv.zeros;
      }
    }
  }

  int64_t last_top, last_left, columns, count = 0, offsets[kMostTaps];
};

void RunDirect(const Convolution& given, Range pixels, Range panels) {
  const Convolution conv = given;  // A copy, which no store can be taken to change.
  const Taps taps(conv);
  PixelGroup group;
  group.taps = taps.count;
  group.depth = conv.channels * (conv.filter_width / taps.columns);
  const int64_t panel_size = group.taps * group.depth * kPanelWidth;
  const int64_t chunk = Most(1, kChunkElements / panel_size);
  const int64_t count = pixels.end - pixels.begin, groups = (count + kRows - 1) / kRows;

  for (int64_t first = panels.begin; first < panels.end; first += chunk) {
    const int64_t last = Least(first + chunk, panels.end);
    Lookahead ahead = LookaheadTo(conv.packed_filter + last * panel_size, groups);
    if (last == panels.end) ahead = {reinterpret_cast<uintptr_t>(&group), 0};
    Cursor at(conv, pixels.begin);
    group.first_pixel = pixels.begin;
    for (int64_t left = groups; left > 0; --left) {
      // Groups of nearly one size: a short one cannot keep the multipliers busy.
      const int64_t remaining = pixels.end - group.first_pixel;
      const int64_t height = left > 3 ? kRows : (remaining + left - 1) / left;
      for (int i = 0; i < height; ++i, at.Advance(conv)) taps.Point(conv, at, group, i);
      for (int64_t panel = first; panel < last; ++panel) {
        const int64_t channel = panel * kPanelWidth;
        const bool is_narrow = IsNarrow(panel, conv.result_channels);
        const auto* blocks =
            is_narrow ? kDirectBlocks<kPanelVectors / 2> : kDirectBlocks<kPanelVectors>;
        blocks[height - 1](given, group, conv.packed_filter + panel * panel_size, channel, ahead);
      }
      group.first_pixel += height;
    }
  }
}

}  // namespace
}  // namespace phi::simd
