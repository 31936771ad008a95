// Winograd's F(2x2, 3x3) and F(4x4, 3x3). Filter and image tiles are evaluated at a few points, the
// values multiplied and summed over the channels, and the result tile interpolated from the sums.
//
// Convolving is multiplying polynomials, and a product is fixed by its values at enough points. So
// m results of a 3-tap filter take m + 2 multiplications in place of 3m; along both axes, a 4x4
// tile takes 36 in place of 144. With matrices G, B and A, which are Filter, Image and Result in
// winograd_transforms.h:
//
//     tile = A^T [ sum over input channels of (G filter G^T) * (B^T image B) ] A
//
// where * is element by element. For each of the 36 points, that sum is an ordinary product of
// [tiles, channels] and [channels, outputs], for winograd_products.h. An image tile's transform is
// shared by all outputs, and the filter's by all tiles, so with many channels the transforms cost
// little. The price is rounding error, which winograd_guard.h bounds.
#pragma once

#include "simd/loops/winograd_guard.h"
#include "simd/loops/winograd_products.h"

namespace phi::simd {
namespace {

// A panel of the filter is packed as `Products` wants it, and then its FilterNorms. The scratch
// memory holds the image's values, then their sums, then each tile's TileNorms.
template <typename F, typename Products = StoredPoints<F>>
struct Winograd {
  static constexpr int kSide = F::kSide, kTile = F::kTile;

  static constexpr int64_t kNormsSize = sizeof(FilterNorms) / sizeof(float);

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
    return Products::kWeights * channels * kPanelWidth + kPanelVectors * kNormsSize;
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
    const int64_t weights_size = Products::kWeights * filter.inputs * kPanelWidth;
    for (int64_t panel = panels.begin; panel < panels.end; ++panel) {
      float* const start = packed + panel * PanelSize(filter.inputs);
      FilterMeter meters[kPanelVectors];
      for (int j = 0; j < kPanelVectors; ++j) {
        meters[j] = FilterMeter(MeanMagnitude(filter, panel * kPanelWidth + j * kLanes));
      }
      for (int64_t input = 0; input < filter.inputs; ++input) {
        Vector taps[kPanelVectors][3][3];
        for (int j = 0; j < kPanelVectors; ++j) {
          for (int tap = 0; tap < 9; ++tap) {
            taps[j][tap / 3][tap % 3] =
                GatherWeights(filter, panel * kPanelWidth + j * kLanes, input, tap / 3, tap % 3);
          }
          meters[j].Add(taps[j]);
        }
        Products::Pack(taps, input, filter.inputs, start);
      }
      for (int j = 0; j < kPanelVectors; ++j) {
        const FilterNorms norms = meters[j].Norms();
        __builtin_memcpy(start + weights_size + j * kNormsSize, &norms, sizeof norms);
      }
    }
  }

  static int64_t ScratchSize(int64_t tiles, int64_t channels) {
    const Products products(tiles, channels);
    return products.values_size() + products.sums_size() +
           Staggered(tiles * sizeof(TileNorms) / sizeof(float));
  }

  static void TransformImage(const float* const (&pixels)[kSide][kSide], int64_t channels,
                             const Products products, int64_t tile, float* values) {
    if (channels < kLanes) {
      return TransformTile<kSide, kSide, F::Image>(
          [&](int y, int x) { return LoadSome(pixels[y][x], channels); },
          products.Writer(values, tile, 0));
    }
    for (int64_t c = 0; c < channels; c += kLanes) {
      c = VectorStart(c, channels);
      TransformTile<kSide, kSide, F::Image>(
          [&](int y, int x) { return LoadOnce(pixels[y][x] + c); },
          products.Writer(values, tile, c));
    }
  }

  // A panel's part of each pixel lies apart from the next, where the CPU does not look ahead.
  static void FetchResults(const Convolution& conv, const TilePlace& at, int64_t channel) {
    const int64_t channels = conv.result_channels;
    for (int64_t y = at.y; y < at.y + at.rows; ++y) {
      const int64_t row = (at.sample * conv.result_height + y) * conv.result_width;
      for (int64_t pixel = row + at.x; pixel < row + at.x + at.columns; ++pixel) {
        PHI_UNROLL for (int c = 0; c < Products::kVectors * kLanes; c += 16) {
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
    const int64_t count = tiles.end - tiles.begin;
    const Products products(count, conv.channels);
    float* const sums = scratch + products.values_size();
    const Corner first(conv, tiles.begin);
    auto* const tile_norms = reinterpret_cast<TileNorms*>(sums + products.sums_size());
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
      TransformImage(pixels, conv.channels, products, i, scratch);
    }

    const int64_t vector_size = Products::kWeights * conv.channels * kLanes;
    for (int64_t panel = panels.begin; panel < panels.end; ++panel) {
      const float* const weights = conv.packed_filter + panel * PanelSize(conv.channels);
      FilterNorms norms[kPanelVectors];
      const int used = UsedVectors(panel, conv.result_channels);
      for (int begin = 0; begin < used; begin += Products::kVectors) {
        const int vectors = Min(Products::kVectors, used - begin);
        const int64_t channel = panel * kPanelWidth + begin * kLanes;
        at = first;
        int64_t fetched = 0;
        products.Multiply(scratch, weights + begin * vector_size, vectors, sums,
                          [&](int64_t done, int64_t all) {
                            for (; fetched * all < count * done; ++fetched, at.Advance(conv)) {
                              FetchResults(conv, at.Place(conv), channel);
                            }
                          });
        __builtin_memcpy(norms, weights + kPanelVectors * vector_size, sizeof norms);
        at = first;
        for (int64_t i = 0; i < count; ++i, at.Advance(conv)) {
          bool& left = is_left[tiles.begin + i];
          for (int j = 0; j < vectors && !left; ++j) {
            left = !TransformResult(conv, filter, at.Place(conv),
                                    sums + products.SumAt(i) + j * kLanes, products.sum_step(),
                                    VectorStart(channel + j * kLanes, conv.result_channels),
                                    norms[begin + j], tile_norms[i]);
          }
        }
      }
    }
  }

  static constexpr WinogradLoops::Scheme kLoops = {kTile, PanelSize, Pack, ScratchSize, Run};
};

}  // namespace
}  // namespace phi::simd
