// Winograd's F(2x2, 3x3) and F(4x4, 3x3). Filter and image tiles are evaluated at a few points, the
// values multiplied and summed over the channels, and the result tile interpolated from the sums.
//
// Convolving is multiplying polynomials, and a product is fixed by its values at enough points. So
// m results of a 3-tap filter take m + 2 multiplications in place of 3m; along both axes, a 4x4
// tile takes 36 in place of 144. With matrices G, B and A, which are Filter, Image and Result
// below:
//
//     tile = A^T [ sum over input channels of (G filter G^T) * (B^T image B) ] A
//
// where * is element by element. For each of the 36 points, that sum is an ordinary product of
// [tiles, channels] and [channels, outputs], for product.h. An image tile's transform is shared by
// all outputs, and the filter's by all tiles, so with many channels the transforms cost little. The
// price is rounding error, which winograd_guard.h bounds.
#pragma once

#include "simd/loops/product.h"
#include "simd/loops/winograd_guard.h"
#include "simd/winograd_loops.h"

namespace phi::simd {
namespace {

// At the points 0, 1, -1 and infinity.
struct F2 {
  static constexpr int kTile = 2, kSide = 4;
  // For the guard: Limit's `rounding`, each point's largest factor in a result, and each result's
  // share of the largest error.
  static constexpr float kRounding = 1.5e-7f, kGain[kSide] = {1, 1, 1, 1},
                         kErrorShare[kTile] = {1, 1};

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
  static constexpr float kRounding = 1e-6f, kGain[kSide] = {1, 1, 1, bb * b, bb * b, 1},
                         kErrorShare[kTile] = {1, 0.6f, 0.6f, 1};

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

// TransformTile on sums, which also returns the largest of their magnitudes, each times its `gain`
// along both axes. As integers, magnitudes keep their order, and NaN is the largest.
template <int kFrom, int kTo, void (*kTransform)(const Vector (&)[kFrom], Vector (&)[kTo]),
          typename Write>
PHI_INLINE Vector TransformSums(const float* sums, int64_t point_size, const float (&gain)[kFrom],
                                Write&& write) {
  Integers peak = {}, column = {};
  const auto larger = [](Integers a, Vector b) { return a > Integers(b) ? a : Integers(b); };
  TransformTile<kFrom, kTo, kTransform>(
      [&](int y, int x) __attribute__((always_inline)) {
        const Vector sum = LoadOnce(sums + (y * kFrom + x) * point_size);
        column = larger(y == 0 ? Integers{} : column, Abs(gain[y] * sum));
        if (y == kFrom - 1) peak = larger(peak, gain[x] * Vector(column));
        return sum;
      },
      write);
  return Vector(peak);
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

// A panel of the filter is packed as [point, input channel, panel width], and then its FilterNorms.
template <typename F>
struct Winograd {
  static constexpr int kSide = F::kSide, kTile = F::kTile, kPoints = kSide * kSide;

  static constexpr int64_t kNormsSize = sizeof(FilterNorms) / sizeof(float);

  // The scratch memory holds values [point, tile, channel], then products [point, tile, panel
  // width], then each tile's TileNorms.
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

    TilePlace Place(const Convolution& conv) const {
      return {sample, y, x, Min(kTile, conv.result_height - y), Min(kTile, conv.result_width - x)};
    }

    int64_t x, y, sample;
  };

  static int64_t PanelSize(int64_t channels) {
    return kPoints * channels * kPanelWidth + kPanelVectors * kNormsSize;
  }

  // Of a few input channels. Any level is right, so it need not be exact.
  static Vector MeanMagnitude(const FilterView& filter, int64_t first) {
    const int64_t samples = Min(filter.inputs, 4 + filter.inputs / 128);
    Vector sum = {};
    for (int64_t i = 0; i < samples; ++i) {
      for (int tap = 0; tap < 9; ++tap) {
        sum += Abs(GatherWeights(filter, first, i * filter.inputs / samples, tap / 3, tap % 3));
      }
    }
    return sum / static_cast<float>(9 * samples);
  }

  static void Pack(const FilterView& filter, Range panels, float* packed) {
    const int64_t point_size = filter.inputs * kPanelWidth;
    for (int64_t panel = panels.begin; panel < panels.end; ++panel) {
      float* const start = packed + panel * PanelSize(filter.inputs);
      FilterMeter meters[kPanelVectors];
      for (int j = 0; j < kPanelVectors; ++j) {
        meters[j] = FilterMeter(MeanMagnitude(filter, panel * kPanelWidth + j * kLanes));
      }
      for (int64_t input = 0; input < filter.inputs; ++input) {
        // Whole cache lines at a time: the points lie a power of two apart, and evict each other.
        Vector points[kPoints][kPanelVectors];
        for (int j = 0; j < kPanelVectors; ++j) {
          Vector taps[3][3];
          for (int tap = 0; tap < 9; ++tap) {
            taps[tap / 3][tap % 3] =
                GatherWeights(filter, panel * kPanelWidth + j * kLanes, input, tap / 3, tap % 3);
          }
          meters[j].Add(taps);
          TransformTile<3, kSide, F::Filter>(
              [&](int y, int x) { return taps[y][x]; },
              [&](int y, int x, Vector value) { points[y * kSide + x][j] = value; });
        }
        float* to = start + input * kPanelWidth;
        for (int point = 0; point < kPoints; ++point, to += point_size) {
          for (int j = 0; j < kPanelVectors; ++j) Store(to + j * kLanes, points[point][j]);
        }
      }
      for (int j = 0; j < kPanelVectors; ++j) {
        const FilterNorms norms = meters[j].Norms();
        __builtin_memcpy(start + kPoints * point_size + j * kNormsSize, &norms, sizeof norms);
      }
    }
  }

  static int64_t ScratchSize(int64_t tiles, int64_t channels) {
    const Layout layout(tiles, channels);
    return kPoints * (layout.values + layout.products) +
           Layout::Staggered(tiles * sizeof(TileNorms) / sizeof(float));
  }

  static void TransformImage(const float* const (&pixels)[kSide][kSide], int64_t channels,
                             float* values, int64_t point_size) {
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

  // A panel's part of each pixel lies apart from the next, where the CPU does not look ahead.
  static void FetchResults(const Convolution& conv, const TilePlace& at, int64_t channel) {
    const int64_t channels = conv.result_channels;
    for (int64_t y = at.y; y < at.y + at.rows; ++y) {
      const int64_t row = (at.sample * conv.result_height + y) * conv.result_width;
      for (int64_t pixel = row + at.x; pixel < row + at.x + at.columns; ++pixel) {
        PHI_UNROLL for (int c = 0; c < kPanelWidth; c += 16) {
          PrefetchFar(conv.result, pixel * channels + channel + c);
          if (conv.post_ops.residual)
            PrefetchFar(conv.post_ops.residual, pixel * channels + channel + c);
        }
      }
    }
  }

  // False if it leaves the tile to the direct algorithm.
  static bool TransformResult(const Convolution& conv, const FilterView& filter,
                              const TilePlace& at, const float* products, int64_t point_size,
                              int64_t channel, const FilterNorms& norms, TileNorms& image) {
    Vector tile[kTile][kTile];
    const Vector peak = TransformSums<kSide, kTile, F::Result>(
        products, point_size, F::kGain, [&](int y, int x, Vector value) { tile[y][x] = value; });
    const Vector limit = Limit(F::kRounding, image.norm * norms.norm, norms.terms, peak);
    if (!ClearsTile(norms, image, limit)) [[unlikely]] {
      float spilled[kTile * kTile * kLanes];
      PHI_UNROLL for (int i = 0; i < kTile * kTile; ++i) {
        Store(spilled + i * kLanes, tile[i / kTile][i % kTile]);
      }
      if (!SettleTile<F>(conv, filter, at, channel, norms, image, limit, spilled)) return false;
      PHI_UNROLL for (int i = 0; i < kTile * kTile; ++i) {
        tile[i / kTile][i % kTile] = Load(spilled + i * kLanes);
      }
    }
    const int64_t channels = conv.result_channels, row_step = conv.result_width * channels;
    const int64_t offset = (at.sample * conv.result_height + at.y) * row_step + at.x * channels;
    const int64_t rows = at.rows, columns = at.columns;
    const int64_t count = Min(kLanes, channels - channel);
    if (rows == kTile && columns == kTile && count == kLanes) {
      StoreBlock(conv, tile, offset, row_step, channels, [=](int) { return channel; });
    } else {
      for (int y = 0; y < rows; ++y) {
        for (int x = 0; x < columns; ++x) {
          StorePart(conv, tile[y][x], offset + y * row_step + x * channels + channel, channel,
                    count);
        }
      }
    }
    return true;
  }

  static void Run(const Convolution& conv, const FilterView& filter, Range tiles, Range panels,
                  float* scratch, bool* is_left) {
    const int64_t count = tiles.end - tiles.begin, groups = (count + kRows - 1) / kRows;
    const Layout layout(count, conv.channels);
    float* const products = scratch + kPoints * layout.values;
    const Corner first(conv, tiles.begin);
    auto* const tile_norms = reinterpret_cast<TileNorms*>(products + kPoints * layout.products);
    // About the time that the direct algorithm takes for a tile.
    const float budget =
        0.25f * kTile * kTile * conv.channels * (panels.end - panels.begin) * kPanelVectors;
    TileMeter<kSide> meter;
    Corner at = first;
    for (int64_t i = 0; i < count; ++i, at.Advance(conv)) {
      const float* pixels[kSide][kSide];
      for (int y = 0; y < kSide; ++y) {
        for (int x = 0; x < kSide; ++x) {
          pixels[y][x] =
              PixelOrZeros(conv, at.sample, at.y + y - conv.pad_top, at.x + x - conv.pad_left);
        }
      }
      const TilePlace place = at.Place(conv);
      meter.Measure(pixels, conv.channels, i > 0 && at.x > 0, place.rows, place.columns,
                    tile_norms[i]);
      tile_norms[i].budget = budget;
      TransformImage(pixels, conv.channels, scratch + i * layout.row, layout.values);
    }

    const int64_t point_size = conv.channels * kPanelWidth;
    for (int64_t panel = panels.begin; panel < panels.end; ++panel) {
      const float* weights = conv.packed_filter + panel * PanelSize(conv.channels);
      const auto* blocks =
          EverySize<ProductBlock>::kRun[UsedVectors(panel, conv.result_channels) - 1];
      at = first;
      for (int64_t point = 0, fetched = 0; point < kPoints; ++point, weights += point_size) {
        for (; fetched * kPoints < count * (point + 1); ++fetched, at.Advance(conv)) {
          FetchResults(conv, at.Place(conv), panel * kPanelWidth);
        }
        Lookahead ahead = LookaheadTo(weights + point_size, groups);
        for (int64_t i = 0, left = groups; left > 0; --left) {
          const int height = GroupHeight(count - i, left);
          blocks[height - 1](scratch + point * layout.values + i * layout.row, layout.row, weights,
                             conv.channels, products + point * layout.products + i * kPanelWidth,
                             ahead);
          i += height;
        }
      }
      FilterNorms norms[kPanelVectors];
      __builtin_memcpy(norms, weights, sizeof norms);
      at = first;
      for (int64_t i = 0; i < count; ++i, at.Advance(conv)) {
        bool& left = is_left[tiles.begin + i];
        for (int j = 0; j < kPanelVectors && !left; ++j) {
          const int64_t channel = panel * kPanelWidth + j * kLanes;
          if (channel >= conv.result_channels) break;
          left = !TransformResult(
              conv, filter, at.Place(conv), products + i * kPanelWidth + j * kLanes,
              layout.products, VectorStart(channel, conv.result_channels), norms[j], tile_norms[i]);
        }
      }
    }
  }

  static constexpr WinogradLoops::Scheme kLoops = {kTile, PanelSize, Pack, ScratchSize, Run};
};

}  // namespace
}  // namespace phi::simd
