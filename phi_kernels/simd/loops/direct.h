// Convolution as a product whose rows are pointers into the image, so nothing is copied.
//
// In a channels-last image, one filter position ("tap") of one result pixel reads a run of
// neighbouring channels. So the result is a sum over the taps of [pixels, channels] times
// [channels, outputs]. im2col would copy those runs into one matrix; here the micro-kernel of
// product.h gets a pointer for each pixel and tap, to zeros where the window hangs over the edge.
// This is known as indirect convolution.
#pragma once

#include "simd/loops/product.h"
#include "simd/loops/taps.h"

namespace phi::simd {
namespace {

// The weights that are used together should stay in the second-level cache.
constexpr int64_t kChunkElements = 1 << 15;

void PackDirect(const FilterView& given, Range panels, float* packed) {
  const FilterView filter = given;  // A copy, which no store can be taken to change.
  const int64_t taps = filter.height * filter.width;
  for (int64_t panel = panels.begin; panel < panels.end; ++panel) {
    float* to = packed + panel * taps * filter.inputs * kPanelWidth;
    // Gaps in a partial panel would leave some of the cache's sets unused.
    const int width = UsedVectors(panel, filter.outputs) * kLanes;
    for (int64_t tap = 0; tap < taps; ++tap) {
      const int64_t row = tap / filter.width, column = tap % filter.width;
      for (int64_t input = 0; input < filter.inputs; ++input, to += width) {
        for (int j = 0; j < width; j += kLanes) {
          Store(to + j, GatherWeights(filter, panel * kPanelWidth + j, input, row, column));
        }
      }
    }
  }
}

void Interleave(const float* __restrict from, int64_t plane_size, int64_t channels, int64_t width,
                float* __restrict to) {
  const auto copy = [&](int64_t count) __attribute__((always_inline)) {
    for (int64_t x = 0; x < width; ++x) {
      for (int64_t c = 0; c < count; ++c) to[x * count + c] = from[c * plane_size + x];
    }
  };
  // With a constant, the compiler shuffles whole vectors.
  channels == 3 ? copy(3) : copy(channels);
}

template <int kHeight, int kWidth>
struct DirectBlock {
  static void Run(const Convolution& conv, const PixelGroup& group, Range panels,
                  Lookahead& ahead) {
    // A first layer's sums are too short to repay the way into an unrolled loop of wide steps.
    if constexpr (kHeight == kRows && kWidth == 4) {
      if (group.depth < 32) return Compute<false>(conv, group, panels, ahead);
    }
    Compute<true>(conv, group, panels, ahead);
  }

  template <bool kUnrolls>
  [[gnu::noinline]] static void Compute(const Convolution& conv, const PixelGroup& group,
                                        Range panels, Lookahead& ahead) {
    const int64_t channels = conv.result_channels, offset = group.first_pixel * channels;
    const float* weights =
        conv.packed_filter + panels.begin * group.taps * group.depth * kPanelWidth;
    for (int64_t panel = panels.begin; panel < panels.end; ++panel) {
      const int64_t channel = panel * kPanelWidth;
      FetchBlock<kHeight, kWidth>(conv.result, offset + channel, channels);
      if (conv.post_ops.residual)
        FetchBlock<kHeight, kWidth>(conv.post_ops.residual, offset + channel, channels);
      Vector sums[kHeight][kWidth] = {};
      int64_t tap = 0;
      do {
        const float* rows[kHeight];
        PHI_UNROLL for (int i = 0; i < kHeight; ++i) {
          rows[i] = group.rows[tap * group.row_step][i] + group.offsets[tap];
        }
        Accumulate<kWidth * kLanes, kUnrolls>(sums, rows, weights, group.depth, ahead);
        weights += group.depth * kWidth * kLanes;
      } while (++tap < group.taps);
      StorePanel(conv, sums, offset, channel, channels);
    }
  }
};

// Goes through the image in order and in step with the result, a little ahead of the windows.
class ImageLookahead {
 public:
  ImageLookahead(const Convolution& conv, int64_t steps_per_group)
      : start_(reinterpret_cast<uintptr_t>(conv.image)) {
    if (conv.filter_height < conv.stride_y) return;  // Most of the image is not read.
    const int64_t pixel_bytes = conv.channels * sizeof(float);
    bytes_per_result_ = static_cast<double>(conv.height * conv.width * pixel_bytes) /
                        (conv.result_height * conv.result_width);
    step_ = static_cast<int64_t>(bytes_per_result_ * kRows / steps_per_group) + 1;
    const int64_t rows = Max(0, (conv.filter_height - 1) * conv.dilation_y - conv.pad_top);
    start_ += (rows * conv.width + kRows + conv.filter_width - 1) * pixel_bytes;
  }

  Lookahead From(int64_t pixel) const {
    return {start_ + static_cast<int64_t>(pixel * bytes_per_result_), step_};
  }

 private:
  uintptr_t start_;
  double bytes_per_result_ = 0;
  int64_t step_ = 0;
};

void RunDirect(const Convolution& given, Range pixels, Range panels, bool more_weights_follow) {
  const Convolution conv = given;  // A copy, which no store can be taken to change.
  const Taps taps(conv);
  PixelGroup group;
  const int64_t depth = conv.filter_height * conv.filter_width * conv.channels,
                panel_size = depth * kPanelWidth;
  const int64_t chunk = Max(1, kChunkElements / panel_size);
  const int64_t count = pixels.end - pixels.begin, groups = (count + kRows - 1) / kRows;

  for (int64_t first = panels.begin; first < panels.end; first += chunk) {
    const int64_t last = Min(first + chunk, panels.end);
    const int last_width = UsedVectors(last - 1, conv.result_channels);
    const int64_t whole = last_width == kPanelVectors ? last : last - 1;
    Lookahead ahead = LookaheadTo(conv.packed_filter + last * panel_size, groups);
    const ImageLookahead image_ahead(conv, (last - first) * depth);
    Cursor at(conv, pixels.begin);
    group.first_pixel = pixels.begin;
    for (int64_t left = groups; left > 0; --left) {
      const int height = GroupHeight(pixels.end - group.first_pixel, left);
      taps.Point(conv, at, height, group);
      // After the last chunk comes the next block of the image, if this one is in the cache by now.
      if (last == panels.end && !more_weights_follow)
        ahead = image_ahead.From(group.first_pixel + (first == panels.begin ? 0 : count));
      const auto& blocks = EverySize<DirectBlock>::kRun;
      if (first < whole) blocks[kPanelVectors - 1][height - 1](given, group, {first, whole}, ahead);
      if (whole < last) blocks[last_width - 1][height - 1](given, group, {whole, last}, ahead);
      group.first_pixel += height;
    }
  }
}

}  // namespace
}  // namespace phi::simd
