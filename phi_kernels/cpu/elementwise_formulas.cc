// Every element-wise function on one number: those of simd/formulas/, and here those that are for
// integers or need float64.
#include "elementwise_formulas.h"

#include <cmath>
#include <numbers>
#include <utility>

#include "impl/host/float64_formulas.h"

// One case of a switch. The formula names the leading operands, and ignores any others.
#define PHI_CASE(name, names, expression)                                          \
  case Function::name:                                                             \
    return [](const Value* operands) -> Value {                                    \
      return Apply([] names { return static_cast<Value>(expression); }, operands); \
    }

namespace phi {
namespace {

template <typename Value, typename Lambda>
Value Apply(Lambda formula, const Value* v) {
  if constexpr (requires { formula(); }) {
    return formula();
  } else if constexpr (requires { formula(*v); }) {
    return formula(v[0]);
  } else if constexpr (requires { formula(*v, *v); }) {
    return formula(v[0], v[1]);
  } else if constexpr (requires { formula(*v, *v, *v); }) {
    return formula(v[0], v[1], v[2]);
  } else {
    return formula(v[0], v[1], v[2], v[3]);
  }
}

double Remainder(double x, double y) {
  const double rest = std::fmod(x, y);
  if (rest == 0) return std::copysign(0.0, y);
  return (rest < 0) != (y < 0) ? rest + y : rest;
}

// floor(x / y) is one too high where the quotient rounds up to a whole number, as 1 / 0.1 does.
double FloorDivide(double x, double y) {
  if (y == 0) return x / y;
  const double rest = std::fmod(x, y);
  const double whole = std::nearbyint((x - rest) / y) - (rest != 0 && (rest < 0) != (y < 0));
  return whole == 0 ? std::copysign(0.0, x / y) : whole;
}

double PowerSlope(double x, double y) { return y == 0 ? 0 : y * std::pow(x, y - 1); }

// Unsigned arithmetic wraps around, where signed overflow is undefined.
uint64_t Bits(int64_t x) { return x; }

int64_t Divide(int64_t x, int64_t y) {
  if (y == 0) return 0;
  return y == -1 ? static_cast<int64_t>(-Bits(x)) : x / y;
}

int64_t Remainder(int64_t x, int64_t y) {
  const int64_t rest = y == 0 || y == -1 ? 0 : x % y;
  return rest != 0 && (rest < 0) != (y < 0) ? rest + y : rest;
}

int64_t FloorDivide(int64_t x, int64_t y) {
  return Divide(x, y) - (Remainder(x, y) != 0 && (x < 0) != (y < 0));
}

int64_t Power(int64_t x, int64_t y) {
  if (y < 0) return x == 1 || x == -1 ? (y % 2 ? x : 1) : 0;
  uint64_t result = 1;
  for (uint64_t square = x; y > 0; y /= 2, square *= square) {
    if (y % 2) result *= square;
  }
  return result;
}

int64_t ShiftRight(int64_t x, int64_t y, bool is_arithmetic, int64_t width) {
  if (y < 0 || y >= width) return is_arithmetic && x < 0 ? -1 : 0;
  if (is_arithmetic) return x >> y;
  return Bits(x) << (64 - width) >> (64 - width + y);
}

// What reads the same for integers and floats.
template <typename Value>
Formula<Value> SharedFormulaOf(Function function) {
  using V = Value;
  switch (function) {
#define PHI_PREDICATE(name, operands, expression) \
  PHI_CASE(name, (V x, [[maybe_unused]] V y), expression);
#include "simd/formulas/predicates.h"
    PHI_CASE(remainder, (V x, V y), Remainder(x, y));
    PHI_CASE(floor_divide, (V x, V y), FloorDivide(x, y));
    PHI_CASE(where, (V condition, V x, V y), condition != 0 ? x : y);
    default:
      Throw(ErrorCode::kInternal, "the function has no formula for this dtype");
  }
}

}  // namespace

template <>
Formula<int64_t> FormulaOf(Function function) {
  using Value = int64_t;
  using V = Value;
  switch (function) {
    PHI_CASE(add, (V x, V y), Bits(x) + Bits(y));
    PHI_CASE(subtract, (V x, V y), Bits(x) - Bits(y));
    PHI_CASE(multiply, (V x, V y), Bits(x) * Bits(y));
    PHI_CASE(divide, (V x, V y), Divide(x, y));
    PHI_CASE(abs, (V x), x < 0 ? -Bits(x) : Bits(x));
    PHI_CASE(sign, (V x), (x > 0) - (x < 0));
    PHI_CASE(clip, (V x, V low, V high), std::min(std::max(x, low), high));
    PHI_CASE(relu, (V x), x < 0 ? 0 : x);
    PHI_CASE(maximum, (V x, V y), x > y ? x : y);
    PHI_CASE(minimum, (V x, V y), x < y ? x : y);
    PHI_CASE(square, (V x), Bits(x) * Bits(x));
    PHI_CASE(scale, (V x, V scale, V bias, V after),
             after ? Bits(x) * Bits(scale) + Bits(bias) : (Bits(x) + Bits(bias)) * Bits(scale));
    PHI_CASE(bitwise_and, (V x, V y), x & y);
    PHI_CASE(bitwise_or, (V x, V y), x | y);
    PHI_CASE(bitwise_xor, (V x, V y), x ^ y);
    PHI_CASE(bitwise_not, (V x), ~x);
    PHI_CASE(bitwise_left_shift, (V x, V y), y < 0 || y >= 64 ? 0 : Bits(x) << y);
    PHI_CASE(right_shift, (V x, V y, V is_arithmetic, V width),
             ShiftRight(x, y, is_arithmetic, width));
    case Function::pow:
      PHI_CASE(elementwise_pow, (V x, V y), Power(x, y));
    case Function::ceil:
    case Function::floor:
      PHI_CASE(trunc, (V x), x);
    default:
      return SharedFormulaOf<Value>(function);
  }
}

template <>
Formula<double> FormulaOf(Function function) {
  using Value = double;
  using V = Value;
  switch (function) {
#define PHI_FORMULA(name, ...) \
  PHI_CASE(name, (V a, V b, V c, V d), float64::formula::name(a, b, c, d));
#include "simd/formulas/list.h"

    PHI_CASE(maximum_x_grad, (V x, V y, V dy), x == y ? dy / 2 : x < y ? 0 : dy);
    PHI_CASE(minimum_x_grad, (V x, V y, V dy), x == y ? dy / 2 : x > y ? 0 : dy);
    PHI_CASE(remainder_y_grad, (V x, V y, V dy), -dy * FloorDivide(x, y));
    PHI_CASE(pow_grad, (V x, V dy, V y), dy * PowerSlope(x, y));
    PHI_CASE(elementwise_pow_x_grad, (V x, V y, V dy), dy * PowerSlope(x, y));
    PHI_CASE(elementwise_pow_y_grad, (V x, V y, V dy),
             x == 0 && y >= 0 ? 0 : dy * std::log(x) * std::pow(x, y));

    PHI_CASE(celu, (V x, V alpha), x > 0 ? x : alpha * std::expm1(x / alpha));
    PHI_CASE(celu_grad, (V x, V dy, V alpha), x > 0 ? dy : dy * std::exp(x / alpha));
    PHI_CASE(selu_grad, (V out, V dy, V scale, V alpha),
             dy * (out > 0 ? scale : out + scale * alpha));
    PHI_CASE(tanh_shrink, (V x), x - std::tanh(x));
    PHI_CASE(tanh_shrink_grad, (V x, V dy), dy * std::pow(std::tanh(x), 2));

    PHI_CASE(acos, (V x), std::acos(x));
    PHI_CASE(acos_grad, (V x, V dy), -dy / std::sqrt(1 - x * x));
    PHI_CASE(acosh, (V x), std::acosh(x));
    PHI_CASE(acosh_grad, (V x, V dy), dy / std::sqrt(x * x - 1));
    PHI_CASE(asin, (V x), std::asin(x));
    PHI_CASE(asin_grad, (V x, V dy), dy / std::sqrt(1 - x * x));
    PHI_CASE(asinh, (V x), std::asinh(x));
    PHI_CASE(asinh_grad, (V x, V dy), dy / std::hypot(x, 1.0));
    PHI_CASE(atan, (V x), std::atan(x));
    PHI_CASE(atan_grad, (V x, V dy), dy / (1 + x * x));
    PHI_CASE(atanh, (V x), std::atanh(x));
    PHI_CASE(atanh_grad, (V x, V dy), dy / (1 - x * x));
    PHI_CASE(cos, (V x), std::cos(x));
    PHI_CASE(cos_grad, (V x, V dy), -dy * std::sin(x));
    PHI_CASE(cosh, (V x), std::cosh(x));
    PHI_CASE(cosh_grad, (V x, V dy), dy * std::sinh(x));
    PHI_CASE(erf_grad, (V x, V dy), dy * 2 * std::numbers::inv_sqrtpi * std::exp(-x * x));
    PHI_CASE(reciprocal_grad, (V out, V dy), -dy * out * out);
    PHI_CASE(rsqrt_grad, (V out, V dy), -dy * out * out * out / 2);
    PHI_CASE(sin, (V x), std::sin(x));
    PHI_CASE(sin_grad, (V x, V dy), dy * std::cos(x));
    PHI_CASE(sinh, (V x), std::sinh(x));
    PHI_CASE(sinh_grad, (V x, V dy), dy * std::cosh(x));
    PHI_CASE(tan, (V x), std::tan(x));
    PHI_CASE(tan_grad, (V x, V dy), dy / std::pow(std::cos(x), 2));

    case Function::ceil_grad:
    case Function::floor_grad:
    case Function::round_grad:
    case Function::sign_grad:
      PHI_CASE(trunc_grad, (), 0);
    default:
      return SharedFormulaOf<Value>(function);
  }
}

}  // namespace phi
