// From a block of int32 sums to results in memory.
#pragma once

#include "simd/loops/integer_vector.h"

namespace phi::simd {
namespace {

constexpr int kTileVectors = kLanes == 16 ? 4 : 2, kTileWidth = kTileVectors * kLanes;
constexpr int kTileRows = 6;
static_assert(kTileWidth <= kWidestPanel);

// The sums of some channels at neighbouring pixels.
struct Tile {
  Integers sums[kTileRows][kTileVectors];
  int64_t rows, count;      // How many pixels, and channels of each.
  int64_t channel, offset;  // Of the first sum, in the result.

  const int32_t* At(int64_t row, int64_t vector) const {
    return reinterpret_cast<const int32_t*>(&sums[row][vector]);
  }
};

// The arithmetic of Finishing::kBytes, with its constants in registers.
template <bool kHasResidual, bool kRoundsTwice>
class FixedPoint {
 public:
  PHI_INLINE explicit FixedPoint(const Finishing& f)
      : low_(Splat(f.low)),
        high_(Splat(f.high)),
        weight_(Splat(f.residual_multiplier)),
        second_(kRoundsTwice ? *f.second : Finishing::Second{}),
        is_exact_(!kHasResidual && f.is_exact),
        zero_(f.zero) {}

  // Calls `check(fixed, certain_bits)` for each rounding.
  PHI_INLINE Integers Round(Vector scaled, Integers certain, Integers residual, auto check) const {
    if (is_exact_) {
      // Adding this rounds half to even, at the fixed point.
      constexpr float kRounder = 0x1.8p23f * (1 << kFractionBits);
      return Truncated(Clamp(scaled + kRounder - (kRounder - zero_), low_, high_));
    }
    if (kHasResidual && !kRoundsTwice) scaled += weight_ * ToFloats(residual);
    Integers fixed = Truncated(Clamp(scaled, low_, high_));
    check(fixed, certain);
    if constexpr (kRoundsTwice) {
      Vector again = ToFloats(fixed >> kFractionBits) * second_.multiplier + second_.addend;
      again += weight_ * ToFloats(residual);
      fixed = Truncated(Clamp(again, Splat(second_.low), Splat(second_.high)));
      check(fixed, SplatInteger(second_.certain_bits));
    }
    return fixed;
  }

 private:
  Vector low_, high_, weight_;
  Finishing::Second second_;
  bool is_exact_;
  float zero_;
};

// For a row that is short, or has results in doubt.
template <bool kHasResidual, bool kRoundsTwice>
[[gnu::noinline]] void FinishByVectors(const Finishing& f, const Tile& tile, int64_t row) {
  const FixedPoint<kHasResidual, kRoundsTwice> rounding(f);
  for (int64_t j = 0; j * kLanes < tile.count; ++j) {
    const int64_t count = tile.count - j * kLanes, channel = tile.channel + j * kLanes;
    const int64_t at = tile.offset + row * f.channels + j * kLanes;
    Integers residual = {};
    if (kHasResidual) residual = LoadBytesUpTo(f.residual + at, f.residual_is_signed, count);
    uint32_t doubts = 0;
    const Integers fixed = rounding.Round(
        ToFloats(tile.sums[row][j]) * Load(f.multipliers + channel) + Load(f.addends + channel),
        LoadAs<Integers>(f.certain_bits + channel), residual,
        [&](Integers x, Integers bits) { doubts |= LanesWithout(x, bits); });
    StoreWholePartsUpTo(static_cast<uint8_t*>(f.result) + at, fixed, count);
    for (; doubts && __builtin_ctz(doubts) < count; doubts &= doubts - 1) {
      const int lane = __builtin_ctz(doubts);
      f.store_exactly(f.host, tile.At(row, j) + lane, 1, channel + lane, at + lane);
    }
  }
}

// Returns a bit for each row that has results in doubt.
template <bool kHasResidual, bool kRoundsTwice, bool kIsSigned>
PHI_INLINE uint32_t FinishWholeRows(const Finishing& f, const Tile& tile) {
  const FixedPoint<kHasResidual, kRoundsTwice> rounding(f);
  Vector multipliers[kTileVectors], addends[kTileVectors];
  Integers certain[kTileVectors];
  PHI_UNROLL for (int j = 0; j < kTileVectors; ++j) {
    multipliers[j] = Load(f.multipliers + tile.channel + j * kLanes);
    addends[j] = Load(f.addends + tile.channel + j * kLanes);
    certain[j] = LoadAs<Integers>(f.certain_bits + tile.channel + j * kLanes);
  }
  const uint8_t* const residual = f.residual;
  uint8_t* const result = static_cast<uint8_t*>(f.result);
  const int64_t rows = tile.rows, step = f.channels;
  uint32_t doubts = 0;
  for (int64_t row = 0, at = tile.offset; row < rows; ++row, at += step) {
    AllLanesWith certainty;
    Integers fixed[kTileVectors];
    PHI_UNROLL for (int j = 0; j < kTileVectors; ++j) {
      fixed[j] = rounding.Round(
          ToFloats(tile.sums[row][j]) * multipliers[j] + addends[j], certain[j],
          kHasResidual ? LoadBytes(residual + at + j * kLanes, kIsSigned) : Integers{},
          [&](Integers x, Integers bits) { certainty.Check(x, bits); });
    }
    StoreWholeParts(result + at, fixed);
    doubts |= uint32_t{!certainty.holds()} << row;
  }
  return doubts;
}

template <bool kHasResidual, bool kRoundsTwice>
void FinishBytes(const Finishing& f, const Tile& tile) {
  uint32_t rows = (1u << tile.rows) - 1;
  if (tile.count == kTileWidth) {
    rows = kHasResidual && f.residual_is_signed
               ? FinishWholeRows<kHasResidual, kRoundsTwice, true>(f, tile)
               : FinishWholeRows<kHasResidual, kRoundsTwice, false>(f, tile);
  }
  for (; rows; rows &= rows - 1) {
    FinishByVectors<kHasResidual, kRoundsTwice>(f, tile, __builtin_ctz(rows));
  }
}

void FinishFloats(const Finishing& f, const Tile& tile) {
  const int64_t vectors = (tile.count + kLanes - 1) / kLanes, rows = tile.rows, step = f.channels;
  const auto scale = [&](auto&& put) __attribute__((always_inline)) {
    for (int64_t j = 0; j < vectors; ++j) {
      const int64_t channel = tile.channel + j * kLanes;
      const Vector multiplier = Load(f.multipliers + channel), addend = Load(f.addends + channel);
      for (int64_t i = 0; i < rows; ++i) put(i, j, ToFloats(tile.sums[i][j]) * multiplier + addend);
    }
  };
  float* const result = static_cast<float*>(f.result) + tile.offset;
  const int64_t whole = tile.count / kLanes, left = tile.count % kLanes;
  const auto store = [&](int64_t i, int64_t j, Vector value) __attribute__((always_inline)) {
    float* const to = result + i * step + j * kLanes;
    j < whole ? Store(to, value) : StoreSome(to, value, left);
  };
  if (f.post_ops.kind == PostOps::kNone) return scale(store);
  Vector values[kTileRows * kTileVectors];
  scale([&](int64_t i, int64_t j, Vector value) { values[j * rows + i] = value; });
  if (f.post_ops.kind == PostOps::kClamp) {
    const Vector low = Splat(f.post_ops.attributes[0]), high = Splat(f.post_ops.attributes[1]);
    for (int64_t i = 0; i < rows * vectors; ++i) values[i] = Clamp(values[i], low, high);
  } else {
    float* const floats = reinterpret_cast<float*>(values);
    (PHI_SIMD_ISA::kFormulaLoops.*f.post_ops.formula)(&floats, f.post_ops.attributes, floats,
                                                      rows * vectors * kLanes);
  }
  for (int64_t j = 0; j < vectors; ++j) {
    for (int64_t i = 0; i < rows; ++i) store(i, j, values[j * rows + i]);
  }
}

void Finish(const Finishing& f, const Tile& tile) {
  if (f.kind == Finishing::kFloats) return FinishFloats(f, tile);
  if (f.kind == Finishing::kBytes) {
    if (f.second) return FinishBytes<true, true>(f, tile);
    return f.residual ? FinishBytes<true, false>(f, tile) : FinishBytes<false, false>(f, tile);
  }
  for (int64_t row = 0, at = tile.offset; row < tile.rows; ++row, at += f.channels) {
    if (f.kind == Finishing::kSums) {
      __builtin_memcpy(static_cast<int32_t*>(f.result) + at, tile.At(row, 0), tile.count * 4);
    } else {
      f.store_exactly(f.host, tile.At(row, 0), tile.count, tile.channel, at);
    }
  }
}

}  // namespace
}  // namespace phi::simd
