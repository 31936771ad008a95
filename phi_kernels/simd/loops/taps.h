// Where in the image the direct convolution reads.
#pragma once

#include "simd/loops/vector.h"

namespace phi::simd {
namespace {

// Up to kRows result pixels. For pixel i, a tap reads from rows[tap * row_step][i] + offsets[tap].
struct PixelGroup {
  const float* rows[kMaxTaps][kRows];
  const int64_t* offsets;
  int64_t row_step, taps, depth, first_pixel;
};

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

// Where the filter lies for a result pixel. It may stick out of the image.
struct Window {
  PHI_INLINE Window(const Convolution& conv, const Cursor& at)
      : top(at.y * conv.stride_y - conv.pad_top),
        left(at.x * conv.stride_x - conv.pad_left),
        offset(((at.sample * conv.height + top) * conv.width + left) * conv.channels) {}

  int64_t top, left, offset;
};

// Which memory each tap reads.
class Taps {
 public:
  explicit Taps(const Convolution& conv)
      : last_top_(conv.height - 1 - (conv.filter_height - 1) * conv.dilation_y),
        last_left_(conv.width - 1 - (conv.filter_width - 1) * conv.dilation_x),
        run_(conv.dilation_x == 1 ? conv.filter_width : 1),
        is_pointwise_(conv.filter_height * conv.filter_width * conv.stride_x * conv.stride_y == 1 &&
                      conv.result_height == conv.height && conv.result_width == conv.width &&
                      conv.pad_top == 0 && conv.pad_left == 0) {
    for (int64_t row = 0; row < conv.filter_height; ++row) {
      for (int64_t column = 0; column < conv.filter_width; column += run_) {
        offsets_[runs_++] = OffsetOf(conv, row, column);
      }
    }
  }

  // Points at `height` pixels from the group's first, where the cursor is unless it is not needed.
  PHI_INLINE void Point(const Convolution& conv, Cursor& at, int height, PixelGroup& group) const {
    group.offsets = offsets_, group.row_step = 0;
    group.taps = runs_, group.depth = run_ * conv.channels;
    if (is_pointwise_) {
      for (int i = 0; i < height; ++i)
        group.rows[0][i] = conv.image + (group.first_pixel + i) * conv.channels;
      return;
    }
    if (at.x + height < conv.result_width) {
      const Window window(conv, at);
      if (IsInside(window.top, window.left) &&
          window.left + (height - 1) * conv.stride_x <= last_left_) {
        const int64_t step = conv.stride_x * conv.channels;
        for (int i = 0; i < height; ++i) group.rows[0][i] = conv.image + window.offset + i * step;
        at.x += height;
        return;
      }
    }
    const Cursor first = at;
    bool is_inside = true;
    for (int i = 0; i < height; ++i, at.Advance(conv)) {
      const Window window(conv, at);
      is_inside &= IsInside(window.top, window.left);
      group.rows[0][i] = conv.image + (is_inside ? window.offset : 0);
    }
    if (!is_inside) PointAtBorder(conv, first, height, group);
  }

 private:
  PHI_INLINE bool IsInside(int64_t top, int64_t left) const {
    return top >= 0 && top <= last_top_ && left >= 0 && left <= last_left_;
  }

  static int64_t OffsetOf(const Convolution& conv, int64_t row, int64_t column) {
    return (row * conv.dilation_y * conv.width + column * conv.dilation_x) * conv.channels;
  }

  static void PointAtBorder(const Convolution& conv, Cursor at, int height, PixelGroup& group) {
    static constexpr int64_t kNoOffsets[kMaxTaps] = {};
    group.offsets = kNoOffsets, group.row_step = 1;
    group.taps = conv.filter_height * conv.filter_width, group.depth = conv.channels;
    for (int i = 0; i < height; ++i, at.Advance(conv)) {
      const Window window(conv, at);
      for (int64_t row = 0, tap = 0; row < conv.filter_height; ++row) {
        for (int64_t column = 0; column < conv.filter_width; ++column, ++tap) {
          const int64_t y = window.top + row * conv.dilation_y,
                        x = window.left + column * conv.dilation_x;
          const bool inside = y >= 0 && y < conv.height && x >= 0 && x < conv.width;
          group.rows[tap][i] =
              inside ? conv.image + (window.offset + OffsetOf(conv, row, column)) : conv.zeros;
        }
      }
    }
  }

  const int64_t last_top_, last_left_;
  // Inside the image, a filter row without dilation reads one run of memory, and is one tap.
  const int64_t run_;
  const bool is_pointwise_;
  int64_t runs_ = 0, offsets_[kMaxTaps];
};

}  // namespace
}  // namespace phi::simd
