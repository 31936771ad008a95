// Between float32 and 8-bit integers, with a scale and a zero point.
#include "simd/loops/integer_vector.h"

namespace phi::simd {
namespace {

constexpr float kCell = 1 << kFractionBits;

// As the operator defines it, with the result in the whole part of a fixed-point number.
PHI_INLINE Integers QuantizeByDividing(Vector x, Vector scale, Vector zero, float lowest) {
  // Adding this rounds half to even.
  constexpr float kRounder = 0x1.8p23f;
  const Vector steps = Smaller(Larger(x / scale, lowest - zero), lowest + UINT8_MAX - zero);
  return Truncated((steps + kRounder - kRounder + zero) * kCell);
}

// Dividing is slow, and a product with the reciprocal can round otherwise only near a half. So
// this rounds in fixed point, as integer_loops.h describes. Returns how many elements it has done.
int64_t QuantizeByMultiplying(const float* x, int64_t count, float scale, float zero, float lowest,
                              uint8_t* out) {
  // Four roundings of numbers below 2^8 steps, each by at most 2^-16 steps, and one truncation.
  constexpr int32_t kMargin = 8;
  if (!(scale > 0x1p-100f && scale < 0x1p100f)) return 0;
  const Vector multiplier = Splat(kCell / scale), addend = Splat((zero + 0.5f) * kCell + kMargin);
  const Vector low = Splat((lowest + 0.5f) * kCell), high = low + UINT8_MAX * kCell;
  int64_t i = 0;
  for (; i + 4 * kLanes <= count; i += 4 * kLanes) {
    Integers fixed[4];
    AllLanesWith certainty;
    PHI_UNROLL for (int j = 0; j < 4; ++j) {
      const Vector steps = Load(x + i + j * kLanes) * multiplier + addend;
      fixed[j] = Truncated(Smaller(Larger(steps, low), high));
      certainty.Check(fixed[j], SplatInteger(0xffff & -(2 * kMargin)));
    }
    if (!certainty.holds()) [[unlikely]] {
      PHI_UNROLL for (int j = 0; j < 4; ++j) {
        fixed[j] = QuantizeByDividing(Load(x + i + j * kLanes), Splat(scale), Splat(zero), lowest);
      }
    }
    StoreWholeParts(out + i, fixed);
  }
  return i;
}

void Quantize(const float* x, int64_t count, const Affine& given, uint8_t* out) {
  const Affine affine = given;  // A copy, which no store can be taken to change.
  const float lowest = affine.is_signed ? INT8_MIN : 0;
  const float scale = *affine.scales, zero = *affine.zeros;
  int64_t i = affine.varies ? 0 : QuantizeByMultiplying(x, count, scale, zero, lowest, out);
  for (; i < count; i += kLanes) {
    const int64_t left = count - i;
    const Integers fixed = QuantizeByDividing(
        LoadUpTo(x + i, left), affine.varies ? LoadUpTo(affine.scales + i, left) : Splat(scale),
        affine.varies ? LoadUpTo(affine.zeros + i, left) : Splat(zero), lowest);
    StoreWholePartsUpTo(out + i, fixed, left);
  }
}

template <typename T>
void DequantizeAs(const T* x, int64_t count, const Affine& affine, float* __restrict out) {
  const float *const scales = affine.scales, *const zeros = affine.zeros;
  if (affine.varies) {
    for (int64_t i = 0; i < count; ++i) out[i] = (x[i] - zeros[i]) * scales[i];
  } else {
    for (int64_t i = 0; i < count; ++i) out[i] = (x[i] - zeros[0]) * scales[0];
  }
}

void Dequantize(const uint8_t* x, int64_t count, const Affine& affine, float* out) {
  affine.is_signed ? DequantizeAs(reinterpret_cast<const int8_t*>(x), count, affine, out)
                   : DequantizeAs(x, count, affine, out);
}

// Compares bits as integers, which has no latency to hide. As signed integers, floats above 0 keep
// their order; as unsigned ones, those below come last and by magnitude. NaN lies beyond both ends.
Extremes FindExtremes(const float* x, int64_t count) {
  constexpr uint32_t kSign = 0x80000000;
  int32_t above = 0;
  uint32_t below = kSign;
  for (int64_t i = 0; i < count; ++i) {
    const int32_t bits = __builtin_bit_cast(int32_t, x[i]);
    above = bits > above ? bits : above;
    below = uint32_t(bits) > below ? uint32_t(bits) : below;
  }
  const float lowest = __builtin_bit_cast(float, below), highest = __builtin_bit_cast(float, above);
  return {lowest, highest, lowest != lowest || highest != highest};
}

}  // namespace

const AffineLoops PHI_SIMD_ISA::kAffineLoops = {Quantize, Dequantize, FindExtremes};

}  // namespace phi::simd
