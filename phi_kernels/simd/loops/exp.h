// The exponential and the logarithm, over the ranges that softmax and the activations need.
#pragma once

#include "simd/loops/lanes.h"

namespace phi::simd {
namespace {

using Unsigned = uint32_t __attribute__((vector_size(sizeof(Vector))));

// 2^(x * factor) as 2^n * 2^r, for exponents from -127 to 0.
PHI_INLINE Vector Exp2(Vector x, float factor = 1) {
  // Adding this rounds to a whole number, and leaves its biased exponent in the low bits.
  constexpr float kRounder = 0x1.8p23f + 127;
  const Vector rounded = x * factor + kRounder;
  const Vector r = x * factor - (rounded - kRounder);
  // A minimax fit on [-1/2, 1/2], with a relative error of 1e-7.
  const Vector high = 0.0555073375f + r * (0.00967151305f + r * 0.00132647273f);
  const Vector power = 1 + r * (0.693146978f + r * (0.240222421f + r * high));
  return power * Vector(Unsigned(rounded) << 23);
}

// exp(x) for x <= 0. NaN stays NaN, and below -87.7 the result is exactly 0.
PHI_INLINE Vector Exp(Vector x) { return Exp2(Larger(Splat(-88), x), 1.44269504f); }

// log(x) for a sum of exponentials, which is at least 1. Anything else gives NaN.
PHI_INLINE Vector Log(Vector x) {
  // x as 2^n times a number between sqrt(1/2) and sqrt(2), whose logarithm is 2 atanh(s).
  constexpr int32_t kRootOfHalf = 0x3f3504f3;
  const Integers above = Integers(Unsigned(x) - kRootOfHalf);
  const Vector fraction = Vector((above & 0x7fffff) + kRootOfHalf);
  const Vector s = (fraction - 1) / (fraction + 1), q = s * s;
  const Vector series = 2 + q * (2.f / 3 + q * (2.f / 5 + q * (2.f / 7 + q * (2.f / 9))));
  const Vector result = __builtin_convertvector(above >> 23, Vector) * 0.693147181f + s * series;
  return x >= 1 ? result : Splat(__builtin_nanf(""));
}

// log(1 + x) for x >= 0. The second term puts back what 1 + x has rounded away.
PHI_INLINE Vector Log1p(Vector x) {
  const Vector sum = 1 + x;
  return Log(sum) + (x - (sum - 1)) / sum;
}

}  // namespace
}  // namespace phi::simd
