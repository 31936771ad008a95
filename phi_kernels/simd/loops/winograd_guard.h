// Keeps each result of Winograd's algorithm within 1e-3 of S, the sum of the magnitudes of its own
// products. The transforms mix a whole tile, so their rounding error E follows the tile's largest
// values, and a result is good if S >= 1000 E: its "limit". Computing S would cost as much as the
// direct algorithm, so three lower bounds on it are tried, the cheapest first.
//
// 1. Norms. For any level t, |w| >= t - max(t - |w|, 0), so by Cauchy-Schwarz
//        S >= t |x|_1 - shortfall |x|_2,   where shortfall = |max(t - |w|, 0)|_2.
//    With a level that few weights fall short of, this clears nearly all of an ordinary image.
// 2. The result's own magnitude.
// 3. Its products one by one, until they reach the limit. If they never do, their sum is the
// result.
#pragma once

#include "simd/loops/lanes.h"

namespace phi::simd {
namespace {

// The level, as a share of the mean magnitude.
constexpr float kLevel = 0.05f;
// Sums of squares start here, so that they stay upper bounds when squares underflow. The 1-norm is
// a bound on the 2-norm too, and is exactly 0 for zeros.
constexpr float kMinEnergy = 1e-36f;
// Partial sums that cancel leave errors that no limit shows, so the third bound has to pass it by
// this factor.
constexpr float kMargin = 2;

// A bit for each lane that is below its limit, or NaN.
PHI_INLINE uint32_t Below(Vector value, Vector limit) {
#if PHI_SIMD_LANES == 16 && defined(__AVX512F__)
  return _mm512_cmp_ps_mask(value - limit, Vector{}, _CMP_NGE_UQ);
#elif PHI_SIMD_LANES == 8 && defined(__AVX2__)
  return _mm256_movemask_ps(_mm256_cmp_ps(value - limit, Vector{}, _CMP_NGE_UQ));
#else
  uint32_t bits = 0;
  for (int lane = 0; lane < kLanes; ++lane) bits |= !(value[lane] - limit[lane] >= 0) << lane;
  return bits;
#endif
}

PHI_INLINE bool IsFinite(Vector value) { return !Below(value, value); }

// Unequal terms round a sum both ways, and however many there are, err like this many equal ones.
constexpr float kUnequalTerms = 32;

// 1000 E. Rounding in the transforms and in partial sums is up to `rounding` of `norms`, the
// product of the two factors' 2-norms. Where terms do not cancel, each rounds by up to 2^-23 of
// `peak`, the most that one sum adds to a result. Both grow with the number of equal `terms`, which
// all round one way. The limit is not finite if a result can overflow.
PHI_INLINE Vector Limit(float rounding, Vector norms, Vector terms, Vector peak) {
  const Vector each = rounding / kUnequalTerms * norms + 0x1p-29f * (64 * peak);
  return 1e3f * terms * each + Smaller(peak * 1e9f, Splat(1e-36f));
}

// What the guard knows of a vector of output channels.
struct FilterNorms {
  Vector norm, level, shortfall;
  // For Limit. Terms are equal where a filter repeats over its input channels.
  Vector terms;
};

class FilterMeter {
 public:
  FilterMeter() = default;
  explicit FilterMeter(Vector mean_magnitude) : level_(kLevel * mean_magnitude) {}

  // The taps of one more input channel.
  PHI_INLINE void Add(const Vector (&taps)[3][3]) {
    Vector sum = {}, energy = Splat(kMinEnergy), missing = Splat(kMinEnergy);
    PHI_UNROLL for (int tap = 0; tap < 9; ++tap) {
      const Vector weight = Abs(taps[tap / 3][tap % 3]);
      const Vector gap = Larger(level_ - weight, Vector{});
      sum += weight, energy += weight * weight, missing += gap * gap;
    }
    repeats_ -= (sum > 0) & ((sum == last_) | (sum == first_));
    first_ = first_ > 0 ? first_ : sum;
    sum_ += last_ = sum, energy_ += energy, missing_ += missing;
  }

  FilterNorms Norms() const {
    return {Smaller(Sqrt(energy_), sum_), level_, level_ > 0 ? Sqrt(missing_) : Vector{},
            kUnequalTerms + __builtin_convertvector(repeats_, Vector)};
  }

 private:
  Vector level_, sum_ = {}, energy_ = {}, missing_ = {}, first_ = {}, last_ = {};
  Integers repeats_ = {};
};

// What the guard knows of a tile of the image. The window of the result at (y, x) is at 4 x + y.
struct TileNorms {
  float sums[16], norms[16];  // The windows' 1-norms and 2-norms.
  float norm, min_sum, largest_ratio;
  // How many more input channels the third bound may read.
  float budget;
};

// Measures tiles of `kSide` pixels along a row, where each shares two columns with the one before.
template <int kSide>
class TileMeter {
 public:
  // The tile has results in `rows` rows and `columns` columns.
  void Measure(const float* const (&pixels)[kSide][kSide], int64_t channels, bool follows_last,
               int64_t rows, int64_t columns, TileNorms& tile) {
    if (follows_last) strips_[0] = strips_[kTile], strips_[1] = strips_[kTile + 1];
    for (int x = follows_last ? 2 : 0; x < kSide; ++x) strips_[x] = Strip(pixels, x, channels);

    float energies[16];
    Eight corners = {};
    PHI_UNROLL for (int x = 0; x < 4; ++x) {
      const int own = x < kTile ? x : 0;
      const Eight windows = strips_[own] + strips_[own + 1] + strips_[own + 2];
      if (x == 0 || x == kTile - 1) corners += windows;
      PHI_UNROLL for (int y = 0; y < 4; ++y) {
        tile.sums[4 * x + y] = windows[y], energies[4 * x + y] = windows[4 + y];
      }
    }
    // The windows in its corners cover the tile.
    const float sum = corners[0] + corners[kTile - 1], energy = corners[4] + corners[3 + kTile];
    tile.norm = sum < __builtin_sqrtf(energy) ? sum : __builtin_sqrtf(energy);
    if (rows < kTile || columns < kTile) {
      for (int i = 0; i < 16; ++i) {
        if (i % 4 >= rows || i / 4 >= columns) tile.sums[i] = tile.sums[0], energies[i] = *energies;
      }
    }
    Vector least = Splat(kInfinity), ratio = {};
    PHI_UNROLL for (int i = 0; i < 16; i += kLanes) {
      const Vector sums = Load(tile.sums + i), norms = Sqrt(Load(energies + i));
      Store(tile.norms + i, norms);
      least = Smaller(sums, least);
      ratio = Larger(norms / Larger(sums, Splat(kMinEnergy)), ratio);
    }
    tile.min_sum = -LargestLane(-least), tile.largest_ratio = LargestLane(ratio);
  }

 private:
  static constexpr int kTile = kSide - 2;
  using Eight = float __attribute__((vector_size(8 * sizeof(float))));

  // For each three pixels of column x: the sums of their magnitudes, and from 4 on of their
  // squares.
  static Eight Strip(const float* const (&pixels)[kSide][kSide], int x, int64_t channels) {
    Vector sums[kSide] = {}, energies[kSide];
    PHI_UNROLL for (int y = 0; y < kSide; ++y) energies[y] = Splat(kMinEnergy);
    const auto add = [&](auto&& load) __attribute__((always_inline)) {
      PHI_UNROLL for (int y = 0; y < kSide; ++y) {
        const Vector value = Abs(load(pixels[y][x]));
        sums[y] += value, energies[y] += value * value;
      }
    };
    int64_t c = 0;
    for (; c + kLanes <= channels; c += kLanes) {
      add([&](const float* pixel) { return Load(pixel + c); });
    }
    if (channels < kLanes) {
      float few[kSide][kLanes] = {};
      for (int y = 0; y < kSide; ++y)
        __builtin_memcpy(few[y], pixels[y][x], channels * sizeof(float));
      add([&, y = 0](const float*) mutable { return Load(few[y++]); });
    } else if (c < channels) {
      const RowEnd end(channels);
      add([&](const float* pixel) { return end.OnlyNew(Load(pixel + end.last)); });
    }
    Eight parts[8];
    PHI_UNROLL for (int y = 0; y < 4; ++y) {
      const int own = y < kTile ? y : 0;
      parts[y] = Folded(sums[own] + sums[own + 1] + sums[own + 2]);
      parts[4 + y] = Folded(energies[own] + energies[own + 1] + energies[own + 2]);
    }
    const auto pairs = [](Eight a, Eight b) {
      return __builtin_shufflevector(a, b, 0, 2, 8, 10, 4, 6, 12, 14) +
             __builtin_shufflevector(a, b, 1, 3, 9, 11, 5, 7, 13, 15);
    };
    const Eight low = pairs(pairs(parts[0], parts[1]), pairs(parts[2], parts[3]));
    const Eight high = pairs(pairs(parts[4], parts[5]), pairs(parts[6], parts[7]));
    return __builtin_shufflevector(low, high, 0, 1, 2, 3, 8, 9, 10, 11) +
           __builtin_shufflevector(low, high, 4, 5, 6, 7, 12, 13, 14, 15);
  }

  PHI_INLINE static Eight Folded(Vector value) {
#if PHI_SIMD_LANES == 16
    return __builtin_shufflevector(value, value, 0, 1, 2, 3, 4, 5, 6, 7) +
           __builtin_shufflevector(value, value, 8, 9, 10, 11, 12, 13, 14, 15);
#elif PHI_SIMD_LANES == 8
    return value;
#else
    return Eight{value[0], value[1], value[2], value[3]};
#endif
  }

  Eight strips_[kSide] = {};
};

// The first bound, for every window of a tile at once.
PHI_INLINE bool ClearsTile(const FilterNorms& filter, const TileNorms& tile, Vector limit) {
  return !Below(tile.min_sum * (filter.level - tile.largest_ratio * filter.shortfall), limit);
}

PHI_INLINE const float* PixelOrZeros(const Convolution& conv, int64_t sample, int64_t y,
                                     int64_t x) {
  const bool inside = y >= 0 && y < conv.height && x >= 0 && x < conv.width;
  return inside ? conv.image + ((sample * conv.height + y) * conv.width + x) * conv.channels
                : conv.zeros;
}

// The third bound, for the result of one output channel at one pixel. Returns how many input
// channels it read.
int64_t CheckProducts(const Convolution& conv, const FilterView& filter, int64_t sample, int64_t y,
                      int64_t x, int64_t output, float limit, float& result) {
  const float* pixels[9];
  int64_t offsets[9];
  for (int tap = 0; tap < 9; ++tap) {
    pixels[tap] =
        PixelOrZeros(conv, sample, y + tap / 3 - conv.pad_top, x + tap % 3 - conv.pad_left);
    offsets[tap] = tap / 3 * filter.row_stride + tap % 3 * filter.column_stride;
  }
  const float* const weights = filter.data + output * filter.output_stride;
  float magnitude = 0;
  double sum = 0;
  for (int64_t c = 0; c < conv.channels; ++c) {
    float own_magnitude = 0, own_sum = 0;
    PHI_UNROLL for (int tap = 0; tap < 9; ++tap) {
      const float product = pixels[tap][c] * weights[c * filter.input_stride + offsets[tap]];
      own_magnitude += __builtin_fabsf(product), own_sum += product;
    }
    if ((magnitude += own_magnitude) >= kMargin * limit) return c + 1;
    sum += own_sum;
  }
  result = static_cast<float>(sum);
  return conv.channels;
}

// Where a tile's results lie, and how many of them the image has room for.
struct TilePlace {
  int64_t sample, y, x, rows, columns;
};

// Tries all three bounds on each result of a tile, for the vector of channels from `channel` on.
// False if the direct algorithm had better compute the tile.
template <typename F>
[[gnu::noinline]] bool SettleTile(const Convolution& conv, const FilterView& filter,
                                  const TilePlace& at, int64_t channel, const FilterNorms& norms,
                                  TileNorms& tile, Vector limit, float* results) {
  if (!IsFinite(limit)) return false;
  for (int y = 0; y < at.rows; ++y) {
    for (int x = 0; x < at.columns; ++x) {
      float* const result = results + (y * F::kTile + x) * kLanes;
      const float sum = tile.sums[4 * x + y], norm = tile.norms[4 * x + y];
      if (sum == 0) {
        Store(result, Vector{});
        continue;
      }
      const Vector own_limit = F::kErrorShare[y] * F::kErrorShare[x] * limit;
      const Vector bound = Larger(sum * norms.level - norm * norms.shortfall, Abs(Load(result)));
      for (uint32_t lanes = Below(bound, own_limit); lanes; lanes &= lanes - 1) {
        const int lane = __builtin_ctz(lanes);
        tile.budget -= CheckProducts(conv, filter, at.sample, at.y + y, at.x + x, channel + lane,
                                     own_limit[lane], result[lane]);
        if (tile.budget < 0) return false;
      }
    }
  }
  return true;
}

}  // namespace
}  // namespace phi::simd
