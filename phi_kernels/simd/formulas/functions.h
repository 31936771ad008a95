// Makes a function `formula::NAME` of each formula in list.h, and holds the parts that they share.
//
// It is included inside a namespace that has the type `V` and its maths, from scalar_math.h or
// loops/math.h. PHI_INLINE starts each function.

PHI_INLINE V Sign(V x) { return x > 0 ? K(1) : x < 0 ? K(-1) : x == 0 ? V{} : x; }

PHI_INLINE V Floor(V x) {
  const V nearest = Nearest(x);
  return nearest > x ? CopySign(nearest - 1, x) : nearest;
}

PHI_INLINE V Sigmoid(V x) { return TimesSigmoid(K(1), x); }
PHI_INLINE V SwishSlope(V x) { return Sigmoid(x) * (1 + x * Sigmoid(-x)); }

// The standard normal density at 0, and the constant of GELU's tanh form.
constexpr double kNormalPeak = 0.3989422804014327, kGeluCubic = 0.044715;

PHI_INLINE V GeluLogit(V x) {
  return x * (K(4 * kNormalPeak) + K(4 * kNormalPeak * kGeluCubic) * x * x);
}

PHI_INLINE V GeluSlope(V x, bool approximate) {
  if (!approximate) return NormalCdf(x) + x * K(kNormalPeak) * Bell(x);
  // The density is 0 beyond, where its factors would overflow.
  const V near = Clamp(x, K(-25), K(25)), logit = GeluLogit(near), cdf = Sigmoid(logit);
  const V logit_slope = K(4 * kNormalPeak) * (1 + K(3 * kGeluCubic) * near * near);
  return cdf + x * (cdf * Sigmoid(-logit) * logit_slope);
}

PHI_INLINE V MishSlope(V x, V threshold) {
  // 1 - tanh(s)^2 would cancel where the gate is nearly 1.
  const V s = x > threshold ? x : Softplus(x), half = Sigmoid(-2 * Abs(s));
  return Tanh(s) + x * (4 * half * (1 - half)) * (x > threshold ? K(1) : Sigmoid(x));
}

namespace formula {

// The spare parameters let a caller pass four operands to any formula.
#define PHI_WITH_SPARES(...) (__VA_ARGS__, V = V{}, V = V{}, V = V{})
#define PHI_FORMULA(name, tensors, operands, expression) \
  PHI_INLINE V name PHI_WITH_SPARES operands { return expression; }
#include "simd/formulas/list.h"
#undef PHI_WITH_SPARES

}  // namespace formula
