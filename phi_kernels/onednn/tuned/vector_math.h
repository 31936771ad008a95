// Branch-free float32 functions on PHI_LANES lanes, in the namespace PHI_ISA. Each keeps NaN, and
// is accurate to a few units in the last place. Include elementwise_rows.h first.
#pragma once

#define PHI_VECTOR [[gnu::always_inline]] inline

namespace phi::inline rt {
namespace onednn::PHI_ISA {

inline constexpr int kLanes = PHI_LANES;
using V [[gnu::vector_size(kLanes * sizeof(float))]] = float;
using Bits [[gnu::vector_size(kLanes * sizeof(float))]] = uint32_t;

inline constexpr uint32_t kSignBit = 0x80000000;

PHI_VECTOR V Splat(float value) { return value - V{}; }
PHI_VECTOR Bits BitsOf(V x) { return __builtin_bit_cast(Bits, x); }
PHI_VECTOR V FromBits(Bits bits) { return __builtin_bit_cast(V, bits); }
PHI_VECTOR V Abs(V x) { return FromBits(BitsOf(x) & ~kSignBit); }
PHI_VECTOR V CopySign(V x, V sign) { return FromBits(BitsOf(Abs(x)) | (BitsOf(sign) & kSignBit)); }

// These two give `x` if either is NaN.
PHI_VECTOR V AtLeast(V x, V low) {
#if PHI_LANES == 8
  return __builtin_ia32_maxps256(low, x);
#else
  return x < low ? low : x;
#endif
}

PHI_VECTOR V AtMost(V x, V high) {
#if PHI_LANES == 8
  return __builtin_ia32_minps256(high, x);
#else
  return x > high ? high : x;
#endif
}

PHI_VECTOR V Clip(V x, V low, V high) { return AtMost(AtLeast(x, low), high); }
PHI_VECTOR V Clip(V x, float low, float high) { return Clip(x, Splat(low), Splat(high)); }

PHI_VECTOR bool AllEqual(V x, float value) {
#if PHI_LANES == 8
  return __builtin_ia32_movmskps256(__builtin_bit_cast(V, x == value)) == 0xff;
#else
  return x[0] == value && x[1] == value && x[2] == value && x[3] == value;
#endif
}

PHI_VECTOR V Sqrt(V x) {
#if PHI_LANES == 8
  return __builtin_ia32_sqrtps256(x);
#else
  return V{std::sqrt(x[0]), std::sqrt(x[1]), std::sqrt(x[2]), std::sqrt(x[3])};
#endif
}

// The coefficients start with the constant term. Pairs of them halve the chain of dependencies.
PHI_VECTOR V Polynomial(V, float constant) { return Splat(constant); }

template <typename... Floats>
PHI_VECTOR V Polynomial(V x, float constant, float linear, Floats... higher) {
  if constexpr (sizeof...(higher) == 0) {
    return constant + linear * x;
  } else {
    return (constant + linear * x) + (x * x) * Polynomial(x, higher...);
  }
}

// exp(x) as 2^exponent * (1 + excess), with a small excess.
struct Exponential {
  V excess;
  Bits exponent;
};

PHI_VECTOR Exponential SplitExp(V x) {
  // Adding this rounds to a whole number, and leaves it in the low bits.
  constexpr float kRounder = 0x1.8p23f;
  // log(2) in two parts, the first so short that its multiples are exact.
  constexpr float kLn2High = 0x1.63p-1f, kLn2Low = std::numbers::ln2 - kLn2High;
  const V shifted = x * std::numbers::log2e_v<float> + kRounder, whole = shifted - kRounder;
  const V r = x - whole * kLn2High - whole * kLn2Low;
  return {r + r * r * Polynomial(r, 1.f / 2, 1.f / 6, 1.f / 24, 1.f / 120, 1.f / 720, 1.f / 5040),
          BitsOf(shifted) - BitsOf(Splat(kRounder))};
}

PHI_VECTOR V Exp(V x) {
  const Exponential e = SplitExp(Clip(x, -104, 89));
  // Two factors, since neither a subnormal nor the largest results have a normal power of 2.
  const Bits biased = e.exponent + 2 * 127, half = biased >> 1;
  return (1 + e.excess) * FromBits(half << 23) * FromBits((biased - half) << 23);
}

// exp(x) - 1 for x <= 0.
PHI_VECTOR V Expm1(V x) {
  const Exponential e = SplitExp(Clip(x, -20, 0));
  const V power = FromBits((e.exponent + 127) << 23);
  return power * e.excess + (power - 1);
}

// log(1 + x) for x in [-1/2, 1], as 2 atanh(x / (2 + x)).
PHI_VECTOR V Log1p(V x) {
  const V s = x / (2 + x);
  return s * Polynomial(s * s, 2.f, 2.f / 3, 2.f / 5, 2.f / 7, 2.f / 9, 2.f / 11, 2.f / 13);
}

PHI_VECTOR V Log(V x) {
  constexpr float kSmallestNormal = 0x1p-126f, kRootOfHalf = std::numbers::sqrt2 / 2;
  // x as 2^exponent times a number between sqrt(1/2) and sqrt(2).
  const Bits lowest = BitsOf(Splat(kRootOfHalf));
  const Bits above = BitsOf(x < kSmallestNormal ? x * 0x1p24f : x) - lowest + (127 << 23);
  const V exponent = FromBits(above >> 23 | BitsOf(Splat(0x1p23f))) - (0x1p23f + 127) -
                     (x < kSmallestNormal ? Splat(24) : V{});
  const V result =
      exponent * std::numbers::ln2_v<float> + Log1p(FromBits((above & 0x7fffff) + lowest) - 1);
  return x > 0 ? (x < INFINITY ? result : x) : x == 0 ? Splat(-INFINITY) : Splat(NAN);
}

PHI_VECTOR V Sigmoid(V x) { return 1 / (1 + Exp(-x)); }
PHI_VECTOR V Softplus(V x) { return AtLeast(x, V{}) + Log1p(Exp(-Abs(x))); }

PHI_VECTOR V Tanh(V x) {
  const V e = Expm1(-2 * Abs(x));
  return CopySign(e / (2 + e), x);
}

// A minimax rational function on [-4, 4], with a relative error of 3e-8 before rounding.
PHI_VECTOR V Erf(V x) {
  const V near = Clip(x, -4, 4), square = near * near;
  const V quotient = near *
                     Polynomial(square, 1.12837914f, 0.193542752f, 0.0531014385f, 0.00388324384f,
                                0.000284563458f, 1.98679802e-06f) /
                     Polynomial(square, 1.f, 0.504855355f, 0.115349043f, 0.0152070517f,
                                0.00118554644f, 3.74202086e-05f);
  return Abs(x) >= 4 ? CopySign(Splat(1), x) : Clip(quotient, -1, 1);
}

// The standard normal distribution function. The polynomial is a minimax fit of the tail over
// exp(-x^2 / 2), with a relative error of 7e-8; 1 + erf would lose the tail to cancellation.
PHI_VECTOR V NormalCdf(V x) {
  const V t = 1 / (1 + 0.25f * Abs(x));
  const V tail =
      Exp(-0.5f * x * x) * t *
      Polynomial(t, 0.099792829f, 0.0985933292f, 0.103217448f, 0.0349434358f, 0.197129677f,
                 -0.199206314f, 0.290462485f, -0.150106945f, 0.0251740244f);
  return x < 0 ? tail : 1 - tail;
}

// Networks raise to 2 and 3; any other power goes lane by lane.
PHI_VECTOR V Pow(V x, V y) {
  if (AllEqual(y, 2)) return x * x;
  if (AllEqual(y, 3)) return x * x * x;
  for (int lane = 0; lane < kLanes; ++lane) x[lane] = std::pow(x[lane], y[lane]);
  return x;
}

}  // namespace onednn::PHI_ISA
}  // namespace phi::inline rt
