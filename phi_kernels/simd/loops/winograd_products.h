// The middle step of Winograd's algorithms: for each point, the sum over the input channels of the
// image's values times the filter's. There are two ways, which differ in what the packed filter
// holds. Each lays out the values and the sums as it needs them.
#pragma once

#include "simd/loops/product.h"
#include "simd/loops/winograd_transforms.h"
#include "simd/winograd_loops.h"

namespace phi::simd {
namespace {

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

// An odd number of cache lines, so that the points do not compete for the same cache sets.
PHI_INLINE int64_t Staggered(int64_t size) { return ((size + 15) / 16 | 1) * 16; }

// For a filter that is transformed when it is packed. A panel is [point, input channel, output
// channel], values are [point, tile, input channel], and sums [point, tile, output channel].
template <typename F>
class StoredPoints {
 public:
  static constexpr int kSide = F::kSide, kPoints = kSide * kSide, kWeights = kPoints;
  // How many vectors of output channels Multiply takes at a time.
  static constexpr int kVectors = kPanelVectors;

  static void Pack(const Vector (&taps)[kPanelVectors][3][3], int64_t input, int64_t inputs,
                   float* panel) {
    // Whole cache lines at a time: the points lie a power of two apart, and evict each other.
    Vector points[kPoints][kPanelVectors];
    for (int j = 0; j < kPanelVectors; ++j) {
      TransformTile<3, kSide, F::Filter>(
          [&](int y, int x) { return taps[j][y][x]; },
          [&](int y, int x, Vector value) { points[y * kSide + x][j] = value; });
    }
    float* to = panel + input * kPanelWidth;
    for (int point = 0; point < kPoints; ++point, to += inputs * kPanelWidth) {
      for (int j = 0; j < kPanelVectors; ++j) Store(to + j * kLanes, points[point][j]);
    }
  }

  StoredPoints(int64_t tiles, int64_t channels)
      : tiles_(tiles),
        channels_(channels),
        row_((channels + kLanes - 1) / kLanes * kLanes),
        value_step_(Staggered(tiles * row_)),
        sum_step_(Staggered(tiles * kPanelWidth)) {}

  int64_t values_size() const { return kPoints * value_step_; }
  int64_t sums_size() const { return kPoints * sum_step_; }
  // From one point to the next.
  int64_t sum_step() const { return sum_step_; }
  int64_t SumAt(int64_t tile) const { return tile * kPanelWidth; }

  // Returns what stores the values of a tile's points, for the vector of channels from `channel`
  // on.
  PHI_INLINE auto Writer(float* values, int64_t tile, int64_t channel) const {
    return [to = values + tile * row_ + channel, step = value_step_](int y, int x, Vector value) {
      Store(to + (y * kSide + x) * step, value);
    };
  }

  // For `vectors` of output channels. It calls `progress(done, all)` as it goes.
  PHI_INLINE void Multiply(const float* values, const float* weights, int vectors, float* sums,
                           auto&& progress) const {
    const int64_t point_size = channels_ * kPanelWidth, groups = (tiles_ + kRows - 1) / kRows;
    const auto* blocks = EverySize<ProductBlock>::kRun[vectors - 1];
    for (int64_t point = 0; point < kPoints; ++point, weights += point_size) {
      progress(point + 1, kPoints);
      Lookahead ahead = LookaheadTo(weights + point_size, groups);
      for (int64_t i = 0, left = groups; left > 0; --left) {
        const int height = GroupHeight(tiles_ - i, left);
        blocks[height - 1](values + point * value_step_ + i * row_, row_, weights, channels_,
                           sums + point * sum_step_ + i * kPanelWidth, ahead);
        i += height;
      }
    }
  }

 private:
  int64_t tiles_, channels_, row_, value_step_, sum_step_;
};

// For F4 and a filter that is transformed as it is used. With few tiles, most of the time would go
// to reading the filter from memory, and its 9 taps are a quarter of its 36 points.
//
// The taps of kDepth input channels are fetched once. For each row of points they are combined down
// their columns, into the first-level cache. The transform along the row is done in registers,
// beside the sums of half of the row for a group of tiles. The factors that F4::Filter applies to
// each weight are applied to the finished sums instead.
//
// Everything lies in the order in which it is read:
//   a panel is [run of kVectors, input channel, tap, output channel];
//   values are [kDepth inputs, row of points, group, half, vector of inputs, point, tile, lane];
//   sums are   [group, point, tile, output channel].
class StoredTaps {
 public:
  static constexpr int kSide = F4::kSide, kWeights = 9, kVectors = kPanelVectors / 2;

  static void Pack(const Vector (&taps)[kPanelVectors][3][3], int64_t input, int64_t inputs,
                   float* panel) {
    for (int j = 0; j < kPanelVectors; ++j) {
      float* const to =
          panel + (j / kVectors * inputs + input) * kInputSize + j % kVectors * kLanes;
      for (int tap = 0; tap < 9; ++tap) Store(to + tap * kWidth, taps[j][tap / 3][tap % 3]);
    }
  }

  // `channels` is a multiple of kDepth.
  StoredTaps(int64_t tiles, int64_t channels)
      : tiles_(tiles), channels_(channels), groups_((tiles + kGroup - 1) / kGroup) {}

  int64_t values_size() const { return channels_ / kDepth * kSide * groups_ * 2 * kPassSize; }
  int64_t sums_size() const { return groups_ * kSide * kSide * sum_step(); }
  static int64_t sum_step() { return kGroup * kWidth; }
  static int64_t SumAt(int64_t tile) {
    return tile / kGroup * kSide * kSide * sum_step() + tile % kGroup * kWidth;
  }

  PHI_INLINE auto Writer(float* values, int64_t tile, int64_t channel) const {
    float* const to = values +
                      (channel / kDepth * kSide * groups_ + tile / kGroup) * 2 * kPassSize +
                      channel % kDepth * 3 * kGroup + tile % kGroup * kLanes;
    return [to, row_step = groups_ * 2 * kPassSize](int y, int x, Vector value) {
      Store(to + y * row_step + x / 3 * kPassSize + x % 3 * kGroup * kLanes, value);
    };
  }

  PHI_INLINE void Multiply(const float* values, const float* taps, int, float* sums,
                           auto&& progress) const {
    static constexpr decltype(&Row<1>) kRow[kGroup] = {Row<1>, Row<2>, Row<3>, Row<4>};
    constexpr float kAt[kSide] = {0, F4::a, -F4::a, F4::b, -F4::b, 0};
    alignas(Vector) float combined[kDepth * 3 * kWidth];
    // The next taps are fetched all the while. Each of the four calls of Combine counts twice.
    const int64_t passes = 2 * kSide * groups_ + 4 * 2;
    for (int64_t first = 0; first < channels_; first += kDepth, taps += kDepth * kInputSize) {
      progress(first + kDepth, channels_);
      Pass pass = {.is_first = first == 0,
                   .ahead = {reinterpret_cast<uintptr_t>(taps + kDepth * kInputSize),
                             (4 * kInputSize + passes - 1) / passes}};
      for (int64_t y = 0; y < kSide; ++y) {
        pass.factor = first + kDepth == channels_ ? F4::kFactor[y] : 0;
        if (y == 0 || y == kSide - 1) {
          pass.weights = taps + (y == 0 ? 0 : 6 * kWidth), pass.weight_step = kInputSize;
        } else {
          Combine(taps, kAt[y], combined, pass.ahead);
          pass.weights = combined, pass.weight_step = 3 * kWidth;
        }
        for (int64_t tile = 0; tile < tiles_; tile += kGroup, values += 2 * kPassSize) {
          kRow[Min(kGroup, tiles_ - tile) - 1](pass, values,
                                               sums + SumAt(tile) + y * kSide * sum_step());
        }
      }
    }
  }

 private:
  static constexpr int kGroup = WinogradLoops::kTileGroup, kDepth = WinogradLoops::kChannelGroup;
  static constexpr int kWidth = kVectors * kLanes;
  static constexpr int64_t kInputSize = 9 * kWidth, kPassSize = kDepth * 3 * kGroup;

  // Over kDepth input channels, for one row of points.
  struct Pass {
    const float* weights = nullptr;
    int64_t weight_step = 0;
    bool is_first;
    float factor = 0;  // 0 until the sums are finished.
    Lookahead ahead;
  };

  PHI_INLINE static void FetchNext(Lookahead& ahead) {
    __builtin_prefetch(reinterpret_cast<const void*>(ahead.address += ahead.step), 0, 2);
  }

  // Each column of taps, as a polynomial's value `at` a point.
  static void Combine(const float* taps, float at, float* to, Lookahead& given) {
    Lookahead ahead = given;
    for (int64_t k = 0; k < kDepth; ++k, taps += kInputSize, to += 3 * kWidth) {
      FetchNext(ahead), FetchNext(ahead);
      PHI_UNROLL for (int i = 0; i < 3 * kWidth; i += kLanes) {
        const auto tap = [&](int y) { return Load(taps + y * 3 * kWidth + i); };
        Store(to + i, tap(0) + at * at * tap(2) + at * tap(1));
      }
    }
    given = ahead;
  }

  template <int kTiles>
  static void Row(Pass& pass, const float* values, float* sums) {
    HalfRow<kTiles, 0>(pass, values, sums);
    HalfRow<kTiles, 1>(pass, values + kPassSize, sums + 3 * sum_step());
  }

  // The points 0, a and -a, or b, -b and infinity.
  template <int kTiles, int kHalf>
  [[gnu::noinline]] static void HalfRow(Pass& pass, const float* values, float* to) {
    constexpr float at = kHalf ? F4::b : F4::a;
    Vector sums[3][kTiles][kVectors] = {};
    const auto each = [&](auto&& apply) __attribute__((always_inline)) {
      PHI_UNROLL for (int n = 0; n < 3 * kTiles * kVectors; ++n) {
        const int x = n / kVectors / kTiles, i = n / kVectors % kTiles, j = n % kVectors;
        apply(sums[x][i][j], x, to + x * sum_step() + i * kWidth + j * kLanes);
      }
    };
    if (!pass.is_first) each([](Vector& sum, int, float* kept) { sum = Load(kept); });
    const float* weights = pass.weights;
    const int64_t weight_step = pass.weight_step;
    Lookahead ahead = pass.ahead;
#pragma GCC unroll 1
    for (int k = 0; k < kDepth; k += kLanes, values += 3 * kGroup * kLanes) {
#pragma GCC unroll 1
      for (const float* lane = values; lane != values + kLanes; ++lane) {
        FetchNext(ahead);
        const auto add = [&](int x,
                             const Vector(&weight)[kVectors]) __attribute__((always_inline)) {
          PHI_UNROLL for (int i = 0; i < kTiles; ++i) {
            const Vector value = Splat(lane[(x * kGroup + i) * kLanes]);
            PHI_UNROLL for (int j = 0; j < kVectors; ++j) sums[x][i][j] += value * weight[j];
          }
        };
        Vector end[kVectors], plus[kVectors], minus[kVectors];
        PHI_UNROLL for (int j = 0; j < kVectors; ++j) {
          end[j] = LoadOnce(weights + 2 * kHalf * kWidth + j * kLanes);
        }
        add(2 * kHalf, end);
        PHI_UNROLL for (int j = 0; j < kVectors; ++j) {
          const Vector other = Load(weights + 2 * (1 - kHalf) * kWidth + j * kLanes);
          const Vector even = kHalf ? other + at * at * end[j] : end[j] + at * at * other;
          const Vector middle = LoadOnce(weights + kWidth + j * kLanes);
          plus[j] = even + at * middle, minus[j] = even - at * middle;
        }
        add(1 - kHalf, plus), add(2 - kHalf, minus);
        weights += weight_step;
      }
    }
    pass.ahead = ahead;
    if (const float factor = pass.factor) {
      each([&](Vector& sum, int x, float*) { sum *= factor * F4::kFactor[3 * kHalf + x]; });
    }
    each([](Vector& sum, int, float* kept) { Store(kept, sum); });
  }

  int64_t tiles_, channels_, groups_;
};

}  // namespace
}  // namespace phi::simd
