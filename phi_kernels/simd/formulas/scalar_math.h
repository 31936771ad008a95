// The maths that formulas are written in, for one number. loops/math.h has the same for a vector.
//
// It is included after <cmath>, inside a namespace where `V` is float or double. PHI_INLINE starts
// each function.

PHI_INLINE V K(double constant) { return static_cast<V>(constant); }
PHI_INLINE bool IsSet(V attribute) { return attribute != 0; }

// Both give `b` if either is NaN.
PHI_INLINE V Larger(V a, V b) { return a > b ? a : b; }
PHI_INLINE V Smaller(V a, V b) { return a < b ? a : b; }
// NaN stays NaN, and `high` wins over `low`.
PHI_INLINE V Clamp(V x, V low, V high) { return Smaller(high, Larger(low, x)); }

PHI_INLINE V Abs(V x) { return std::fabs(x); }
PHI_INLINE V CopySign(V x, V sign) { return std::copysign(x, sign); }
PHI_INLINE V Sqrt(V x) { return std::sqrt(x); }
PHI_INLINE V Pow(V x, V y) { return std::pow(x, y); }
PHI_INLINE V Exp(V x) { return std::exp(x); }
PHI_INLINE V Expm1(V x) { return std::expm1(x); }
PHI_INLINE V Expm1OfNonPositive(V x) { return std::expm1(x); }
PHI_INLINE V Log(V x) { return std::log(x); }
PHI_INLINE V Log1p(V x) { return std::log1p(x); }
PHI_INLINE V Tanh(V x) { return std::tanh(x); }
PHI_INLINE V Erf(V x) { return std::erf(x); }

// factor * sigmoid(x)
PHI_INLINE V TimesSigmoid(V factor, V x) { return factor / (1 + Exp(-x)); }
// log(1 + exp(x))
PHI_INLINE V Softplus(V x) { return Larger(V{}, x) + Log1p(Exp(-Abs(x))); }
PHI_INLINE V Bell(V x) { return Exp(-0.5f * x * x); }
// The standard normal distribution function.
PHI_INLINE V NormalCdf(V x) { return std::erfc(-x * K(0.7071067811865476)) / 2; }

// Ties go to the even number.
PHI_INLINE V Nearest(V x) { return std::nearbyint(x); }

PHI_INLINE V Round(V x, V decimals) {
  if (decimals == 0) return Nearest(x);
  const auto is_finite = [](V value) { return value - value == 0; };
  const V unit = Pow(10, Abs(decimals));
  if (decimals > 0) return is_finite(x * unit) ? Nearest(x * unit) / unit : x;
  if (!is_finite(x)) return x;
  return is_finite(unit) ? Nearest(x / unit) * unit : 0 * x;
}
