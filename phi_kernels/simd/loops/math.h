// The float32 maths of every loop: formulas/scalar_math.h for a vector, and a few cheaper forms for
// arguments in a known range. Each function keeps NaN, has no branch that depends on the data, and
// is accurate to a few units in the last place.
//
// They follow one plan. An identity reduces the argument to a short interval, a polynomial or a
// quotient of two stands for the function there, and the identity is undone. The coefficients are
// minimax fits, which make the largest error on the interval as small as it can be.
#pragma once

#include "simd/loops/lanes.h"

namespace phi::simd {
namespace {

PHI_INLINE Vector K(double constant) { return Splat(static_cast<float>(constant)); }
// All lanes of an attribute are equal.
PHI_INLINE bool IsSet(Vector attribute) { return attribute[0] != 0; }

// The coefficients start with the constant term. Pairs of them halve the chain of dependencies.
PHI_INLINE Vector Polynomial(Vector, float constant) { return Splat(constant); }

template <typename... Floats>
PHI_INLINE Vector Polynomial(Vector x, float constant, float linear, Floats... higher) {
  if constexpr (sizeof...(higher) == 0) {
    return constant + linear * x;
  } else {
    return (constant + linear * x) + (x * x) * Polynomial(x, higher...);
  }
}

constexpr double kLn2 = 0.6931471805599453;
constexpr float kLog2E = 1 / kLn2;

// exp(x) is 2^n * exp(r), where n is the whole number nearest to x / log(2), and r = x - n log(2).
//
// Floats near kRounder are 1 apart, so adding it rounds to n. It also leaves n + 127, which is the
// exponent field of 2^n, in the low bits, from where one shift makes that power.
constexpr float kRounder = 0x1.8p23f + 127;

// For n from -127, which gives 0, to 128, which gives infinity.
PHI_INLINE Vector PowerOfTwo(Vector n_plus_rounder) { return Vector(Bits(n_plus_rounder) << 23); }

struct ReducedExp {
  Vector n_plus_rounder, expm1_of_r;
};

PHI_INLINE ReducedExp ReduceExp(Vector x) {
  // log(2) in two parts, the first so short that its multiples are exact (Cody and Waite).
  constexpr float kHigh = 0x1.63p-1f, kLow = kLn2 - kHigh;
  const Vector rounded = x * kLog2E + kRounder, n = rounded - kRounder;
  const Vector r = x - n * kHigh - n * kLow;
  // A relative error of 1.3e-8.
  return {
      rounded,
      r + r * r * Polynomial(r, 0.5f, 0.166665435f, 0.0416672004f, 0.00836654141f, 0.0013882526f)};
}

PHI_INLINE Vector Exp(Vector x) {
  const ReducedExp e = ReduceExp(Clamp(x, K(-104), K(89)));
  // Two factors, since neither a subnormal nor the largest results have a normal power of 2.
  const Bits fields = Bits(e.n_plus_rounder) - Bits(Splat(kRounder)) + 2 * 127, half = fields >> 1;
  return (1 + e.expm1_of_r) * Vector(half << 23) * Vector((fields - half) << 23);
}

// With one factor: 0 below -87.7, and infinite above 88.3.
PHI_INLINE Vector SaturatingExp(Vector x) {
  const ReducedExp e = ReduceExp(Clamp(x, K(-88), K(89)));
  return (1 + e.expm1_of_r) * PowerOfTwo(e.n_plus_rounder);
}

// 2^(x * factor), for exponents from -127 to 0. In base 2 the reduction is one fused multiply-add.
// The rounding of `factor` costs about a unit in the last place for each 10 of the exponent.
PHI_INLINE Vector Exp2(Vector x, float factor) {
  const Vector rounded = x * factor + kRounder;
  const Vector r = x * factor - (rounded - kRounder);
  // A relative error of 1e-7.
  const Vector high = 0.0555073375f + r * (0.00967151305f + r * 0.00132647273f);
  return (1 + r * (0.693146978f + r * (0.240222421f + r * high))) * PowerOfTwo(rounded);
}

// For the terms of a softmax, whose smallest count for little. Below -87.7 it is exactly 0.
PHI_INLINE Vector ExpOfNonPositive(Vector x) { return Exp2(Larger(K(-88), x), kLog2E); }

PHI_INLINE Vector Expm1OfNonPositive(Vector x) {
  const ReducedExp e = ReduceExp(Clamp(x, K(-20), Vector{}));
  const Vector power = PowerOfTwo(e.n_plus_rounder);
  return power * e.expm1_of_r + (power - 1);
}

PHI_INLINE Vector Expm1(Vector x) {
  const ReducedExp e = ReduceExp(Clamp(x, K(-20), K(89)));
  // Halved, since the largest results need 2^128.
  const Vector half = PowerOfTwo(e.n_plus_rounder - 1);
  return Abs(x) < 0x1p-24f ? x : 2 * (half * e.expm1_of_r + (half - 0.5f));
}

// log(1 + x) for x in [-1/2, 1], by the series of 2 atanh(x / (2 + x)).
PHI_INLINE Vector Log1pNearZero(Vector x) {
  const Vector s = x / (2 + x);
  return s * Polynomial(s * s, 2.f, 2.f / 3, 2.f / 5, 2.f / 7, 2.f / 9, 2.f / 11, 2.f / 13);
}

// log(x * 2^exponent) for a positive normal x, which its bits give as 2^n times a number between
// sqrt(1/2) and sqrt(2). Other arguments, NaN too, give some finite number.
PHI_INLINE Vector LogOfNormal(Vector x, Integers exponent = Integers{}) {
  constexpr int32_t kRootOfHalf = 0x3f3504f3;
  const Integers above = Integers(Bits(x) - kRootOfHalf);
  const Vector n = __builtin_convertvector((above >> 23) + exponent, Vector);
  return n * K(kLn2) + Log1pNearZero(Vector((above & 0x7fffff) + kRootOfHalf) - 1);
}

PHI_INLINE Vector Log(Vector x) {
  const Integers is_subnormal = x < 0x1p-126f;
  const Vector result = LogOfNormal(is_subnormal ? x * 0x1p24f : x, is_subnormal & -24);
  return x > 0 ? (x < kInfinity ? result : x) : x == 0 ? Splat(-kInfinity) : Splat(kNaN);
}

// For finite x > -1; -1 and infinity give NaN. The second term puts back what 1 + x rounded away.
PHI_INLINE Vector Log1pOfFinite(Vector x) {
  const Vector sum = 1 + x;
  return LogOfNormal(sum) + (x - (sum - 1)) / sum;
}

PHI_INLINE Vector Log1p(Vector x) {
  const Vector result = (x == 0) | (x == kInfinity) ? x : Log1pOfFinite(x);
  return x > -1 ? result : x == -1 ? Splat(-kInfinity) : Splat(kNaN);
}

PHI_INLINE Vector TimesSigmoid(Vector factor, Vector x) { return factor / (1 + SaturatingExp(-x)); }
PHI_INLINE Vector Softplus(Vector x) { return Larger(Vector{}, x) + Log1pNearZero(Exp(-Abs(x))); }

PHI_INLINE Vector Tanh(Vector x) {
  const Vector e = Expm1OfNonPositive(-2 * Abs(x));
  return CopySign(e / (2 + e), x);
}

// The quotient has a relative error of 3e-8 on [-4, 4].
PHI_INLINE Vector Erf(Vector x) {
  const Vector near = Clamp(x, K(-4), K(4)), square = near * near;
  const Vector quotient = near *
                          Polynomial(square, 1.12837914f, 0.193542752f, 0.0531014385f,
                                     0.00388324384f, 0.000284563458f, 1.98679802e-06f) /
                          Polynomial(square, 1.f, 0.504855355f, 0.115349043f, 0.0152070517f,
                                     0.00118554644f, 3.74202086e-05f);
  return Abs(x) >= 4 ? CopySign(K(1), x) : Clamp(quotient, K(-1), K(1));
}

// exp(-x^2 / 2), which is 0 from kEndOfBell on.
constexpr float kEndOfBell = 13.27f;

PHI_INLINE Vector Bell(Vector x) {
  const Vector t = Smaller(Splat(kEndOfBell), Abs(x));
  return kHasFma ? Exp2(t * t, -kLog2E / 2) : SaturatingExp(-0.5f * t * t);
}

// 1 + erf would lose the tail to cancellation. The tail over exp(-x^2 / 2) falls gently, like
// 1 / |x|, and the quotient gives that with a relative error of 2e-7 up to 5, and 4e-6 beyond.
PHI_INLINE Vector NormalCdf(Vector x) {
  const Vector t = Smaller(Splat(kEndOfBell), Abs(x));
  const Vector above = 0.5f + t * (0.349541813f + t * (0.112456672f + t * 0.0153849917f));
  const Vector below =
      1 + t * (1.49696159f + t * (0.91938442f + t * (0.281564981f + t * 0.0385738835f)));
  const Vector tail = Bell(x) * (above / below);
  return x < 0 ? tail : 1 - tail;
}

// Networks raise to 2 and 3; any other power goes lane by lane.
PHI_INLINE Vector Pow(Vector x, Vector y) {
  if (AllEqual(y, 2)) return x * x;
  if (AllEqual(y, 3)) return x * x * x;
  for (int lane = 0; lane < kLanes; ++lane) x[lane] = __builtin_powf(x[lane], y[lane]);
  return x;
}

// Floats from 2^23 on are whole, so adding that rounds.
PHI_INLINE Vector Nearest(Vector x) {
  return Abs(x) < 0x1p23f ? CopySign(Abs(x) + 0x1p23f - 0x1p23f, x) : x;
}

// With decimals it goes lane by lane, since scaling in float32 would round some to the wrong side.
PHI_INLINE Vector Round(Vector x, Vector decimals) {
  if (!IsSet(decimals)) return Nearest(x);
  // Beyond 10^60, no float32 is changed, or none is left.
  const double unit = __builtin_pow(10.0, Smaller(Abs(decimals), K(60))[0]);
  for (int lane = 0; lane < kLanes; ++lane) {
    x[lane] = decimals[0] > 0 ? __builtin_nearbyint(x[lane] * unit) / unit
                              : __builtin_nearbyint(x[lane] / unit) * unit;
  }
  return x;
}

using V = Vector;
#include "simd/formulas/functions.h"

}  // namespace
}  // namespace phi::simd
