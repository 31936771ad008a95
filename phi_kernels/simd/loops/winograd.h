// Winograd's F(2x2, 3x3) and F(4x4, 3x3). Filter and image tiles are evaluated at a few points, the
// values multiplied and summed over the channels, and the result tile interpolated from the sums.
#pragma once

#include "simd/loops/product.h"

namespace phi::simd {
namespace {

// At the points 0, 1, -1 and infinity.
struct F2 {
  static constexpr int kTile = 2, kSide = 4;

  PHI_INLINE static void Filter(const Vector (&g)[3], Vector (&u)[kSide]) {
    const Vector even = 0.5f * (g[0] + g[2]);
    u[0] = g[0], u[1] = even + 0.5f * g[1], u[2] = even - 0.5f * g[1], u[3] = g[2];
  }
  PHI_INLINE static void Image(const Vector (&d)[kSide], Vector (&v)[kSide]) {
    v[0] = d[0] - d[2], v[1] = d[2] + d[1], v[2] = d[2] - d[1], v[3] = d[3] - d[1];
  }
  PHI_INLINE static void Result(const Vector (&m)[kSide], Vector (&y)[kTile]) {
    y[0] = m[0] + m[1] + m[2], y[1] = m[1] - m[2] + m[3];
  }
};

// At 0, a, -a, b, -b and infinity. With these a and b, which float32 holds exactly, the rounding
// error is several times smaller than with the usual 1 and 2.
struct F4 {
  static constexpr int kTile = 4, kSide = 6;
  static constexpr float a = 0.625f, b = 1.5f, aa = a * a, bb = b * b;

  PHI_INLINE static void Filter(const Vector (&g)[3], Vector (&u)[kSide]) {
    constexpr float at_zero = 1 / (aa * bb), at_a = 1 / (2 * aa * (aa - bb)),
                    at_b = 1 / (2 * bb * (bb - aa));
    const Vector even_a = g[0] + aa * g[2], even_b = g[0] + bb * g[2];
    u[0] = at_zero * g[0];
    u[1] = at_a * (even_a + a * g[1]), u[2] = at_a * (even_a - a * g[1]);
    u[3] = at_b * (even_b + b * g[1]), u[4] = at_b * (even_b - b * g[1]);
    u[5] = g[2];
  }
  PHI_INLINE static void Image(const Vector (&d)[kSide], Vector (&v)[kSide]) {
    const Vector even_a = d[4] - bb * d[2], odd_a = d[3] - bb * d[1];
    const Vector even_b = d[4] - aa * d[2], odd_b = d[3] - aa * d[1];
    v[0] = d[4] + aa * bb * d[0] - (aa + bb) * d[2];
    v[1] = even_a + a * odd_a, v[2] = even_a - a * odd_a;
    v[3] = even_b + b * odd_b, v[4] = even_b - b * odd_b;
    v[5] = d[5] + aa * bb * d[1] - (aa + bb) * d[3];
  }
  PHI_INLINE static void Result(const Vector (&m)[kSide], Vector (&y)[kTile]) {
    const Vector even_a = m[1] + m[2], odd_a = m[1] - m[2];
    const Vector even_b = m[3] + m[4], odd_b = m[3] - m[4];
    y[0] = m[0] + even_a + even_b;
    y[1] = a * odd_a + b * odd_b;
    y[2] = aa * even_a + bb * even_b;
    y[3] = m[5] + aa * a * odd_a + bb * b * odd_b;
  }
};

// Applies a one-dimensional transform down the columns and then along the rows.
template <int kFrom, int kTo, void (*kTransform)(const Vector (&)[kFrom], Vector (&)[kTo]),
          typename Read, typename Write>
PHI_INLINE void TransformTile(Read&& read, Write&& write) {
  Vector half[kTo][kFrom], from[kFrom], to[kTo];
  PHI_UNROLL for (int x = 0; x < kFrom; ++x) {
    PHI_UNROLL for (int y = 0; y < kFrom; ++y) from[y] = read(y, x);
    kTransform(from, to);
    PHI_UNROLL for (int y = 0; y < kTo; ++y) half[y][x] = to[y];
  }
  PHI_UNROLL for (int y = 0; y < kTo; ++y) {
    kTransform(half[y], to);
    PHI_UNROLL for (int x = 0; x < kTo; ++x) write(y, x, to[x]);
  }
}

template <int kHeight, int kWidth>
struct ProductBlock {
  static void Run(const float* values, int64_t row_size, const float* panel, int64_t depth,
                  float* products, Lookahead& ahead) {
    Vector sums[kHeight][kWidth] = {};
    const float* rows[kHeight];
    PHI_UNROLL for (int i = 0; i < kHeight; ++i) rows[i] = values + i * row_size;
    Accumulate(sums, rows, panel, depth, ahead);
    PHI_UNROLL for (int i = 0; i < kHeight; ++i) {
      PHI_UNROLL for (int j = 0; j < kWidth; ++j) {
        Store(products + i * kPanelWidth + j * kLanes, sums[i][j]);
      }
    }
  }
};

// The filter is packed as [panel, point, input channel, panel width].
template <typename F>
struct Winograd {
  static constexpr int kSide = F::kSide, kTile = F::kTile, kPoints = kSide * kSide;

  // The scratch memory holds values [point, tile, channel], then products [point, tile, panel
  // width].
  struct Layout {
    // An odd number of cache lines, so that the points do not compete for the same cache sets.
    static int64_t Staggered(int64_t size) { return ((size + 15) / 16 | 1) * 16; }

    Layout(int64_t tiles, int64_t channels)
        : row((channels + kLanes - 1) / kLanes * kLanes),
          values(Staggered(tiles * row)),
          products(Staggered(tiles * kPanelWidth)) {}

    int64_t row, values, products;
  };

  struct Corner {
    Corner(const Convolution& conv, int64_t tile) {
      const int64_t across = (conv.result_width + kTile - 1) / kTile;
      const int64_t down = (conv.result_height + kTile - 1) / kTile;
      x = tile % across * kTile, y = tile / across % down * kTile, sample = tile / across / down;
    }

    void Advance(const Convolution& conv) {
      if ((x += kTile) < conv.result_width) return;
      x = 0;
      if ((y += kTile) < conv.result_height) return;
      y = 0;
      ++sample;
    }

    int64_t x, y, sample;
  };

  static void Pack(const FilterView& filter, Range panels, float* packed) {
    const int64_t point_size = filter.inputs * kPanelWidth;
    for (int64_t panel = panels.begin; panel < panels.end; ++panel) {
      for (int64_t input = 0; input < filter.inputs; ++input) {
        // Whole cache lines at a time: the points lie a power of two apart, and evict each other.
        Vector points[kPoints][kPanelVectors];
        for (int j = 0; j < kPanelVectors; ++j) {
          Vector taps[3][3];
          for (int tap = 0; tap < 9; ++tap) {
            taps[tap / 3][tap % 3] =
                GatherWeights(filter, panel * kPanelWidth + j * kLanes, input, tap / 3, tap % 3);
          }
          TransformTile<3, kSide, F::Filter>(
              [&](int y, int x) { return taps[y][x]; },
              [&](int y, int x, Vector value) { points[y * kSide + x][j] = value; });
        }
        float* to = packed + panel * kPoints * point_size + input * kPanelWidth;
        for (int point = 0; point < kPoints; ++point, to += point_size) {
          for (int j = 0; j < kPanelVectors; ++j) Store(to + j * kLanes, points[point][j]);
        }
      }
    }
  }

  static int64_t ScratchSize(int64_t tiles, int64_t channels) {
    const Layout layout(tiles, channels);
    return kPoints * (layout.values + layout.products);
  }

  static void TransformImage(const Convolution& conv, const Corner& at, float* values,
                             int64_t point_size) {
    const float* pixels[kSide][kSide];
    for (int row = 0; row < kSide; ++row) {
      for (int column = 0; column < kSide; ++column) {
        const int64_t y = at.y + row - conv.pad_top, x = at.x + column - conv.pad_left;
        const bool inside = y >= 0 && y < conv.height && x >= 0 && x < conv.width;
        pixels[row][column] =
            inside ? conv.image + ((at.sample * conv.height + y) * conv.width + x) * conv.channels
                   : conv.zeros;
      }
    }
    const int64_t channels = conv.channels;
    int64_t c = 0;
    const auto write = [&](int y, int x, Vector value) {
      Store(values + (y * kSide + x) * point_size + c, value);
    };
    if (channels < kLanes) {
      return TransformTile<kSide, kSide, F::Image>(
          [&](int y, int x) { return LoadSome(pixels[y][x], channels); }, write);
    }
    for (; c < channels; c += kLanes) {
      c = VectorStart(c, channels);
      TransformTile<kSide, kSide, F::Image>(
          [&](int y, int x) { return LoadOnce(pixels[y][x] + c); }, write);
    }
  }

  // Returns a vector that is NaN where a sum was not finite, and else 0.
  static Vector TransformResult(const Convolution& conv, const Corner& at, const float* products,
                                int64_t point_size, int64_t channel) {
    Vector tile[kTile][kTile], total = {};
    TransformTile<kSide, kTile, F::Result>(
        [&](int y, int x) { return LoadOnce(products + (y * kSide + x) * point_size); },
        [&](int y, int x, Vector value) { tile[y][x] = value; });
    PHI_UNROLL for (int y = 0; y < kTile; ++y) {
      Vector row = tile[y][0];
      PHI_UNROLL for (int x = 1; x < kTile; ++x) row += tile[y][x];
      total += row;
    }
    const int64_t channels = conv.result_channels, row_step = conv.result_width * channels;
    const int64_t offset = (at.sample * conv.result_height + at.y) * row_step + at.x * channels;
    const int64_t rows = Least(kTile, conv.result_height - at.y);
    const int64_t columns = Least(kTile, conv.result_width - at.x);
    const int64_t count = Least(kLanes, channels - channel);
    if (rows == kTile && columns == kTile && count == kLanes) {
      FinishBlock(conv, tile, offset, row_step, channels, [=](int) { return channel; });
    } else {
      for (int y = 0; y < rows; ++y) {
        for (int x = 0; x < columns; ++x) {
          FinishSome(conv, tile[y][x], offset + y * row_step + x * channels + channel, channel,
                     count);
        }
      }
    }
    return total * 0;
  }

  static bool Run(const Convolution& conv, Range tiles, Range panels, float* scratch) {
    const int64_t count = tiles.end - tiles.begin, groups = (count + kRows - 1) / kRows;
    const Layout layout(count, conv.channels);
    float* const products = scratch + kPoints * layout.values;
    const Corner first(conv, tiles.begin);
    Corner at = first;
    for (int64_t i = 0; i < count; ++i, at.Advance(conv)) {
      TransformImage(conv, at, scratch + i * layout.row, layout.values);
    }

    const int64_t point_size = conv.channels * kPanelWidth;
    Vector alarm = {};
    for (int64_t panel = panels.begin; panel < panels.end; ++panel) {
      const float* weights = conv.packed_filter + panel * kPoints * point_size;
      const auto* blocks =
          EverySize<ProductBlock>::kRun[UsedVectors(panel, conv.result_channels) - 1];
      for (int point = 0; point < kPoints; ++point, weights += point_size) {
        Lookahead ahead = LookaheadTo(weights + point_size, groups);
        for (int64_t i = 0, left = groups; left > 0; --left) {
          const int height = GroupHeight(count - i, left);
          blocks[height - 1](scratch + point * layout.values + i * layout.row, layout.row, weights,
                             conv.channels, products + point * layout.products + i * kPanelWidth,
                             ahead);
          i += height;
        }
      }
      at = first;
      for (int64_t i = 0; i < count; ++i, at.Advance(conv)) {
        for (int j = 0; j < kPanelWidth; j += kLanes) {
          const int64_t channel = panel * kPanelWidth + j;
          if (channel >= conv.result_channels) break;
          alarm += TransformResult(conv, at, products + i * kPanelWidth + j, layout.products,
                                   VectorStart(channel, conv.result_channels));
        }
      }
    }
    for (int lane = 0; lane < kLanes; ++lane) {
      if (alarm[lane] != 0) return false;
    }
    return true;
  }

  static constexpr ConvLoops::Winograd kLoops = {kTile, Pack, ScratchSize, Run};
};

}  // namespace
}  // namespace phi::simd
