// The mathematics of every element-wise function.
#include "elementwise_formulas.h"

#include <cmath>
#include <numbers>
#include <utility>

// One case of a switch. The formula names the leading operands, and ignores any others.
#define PHI_FORMULA(name, names, expression)                                       \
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

// NaN stays NaN, and `high` wins over `low`.
template <typename Value>
Value Clip(Value x, Value low, Value high) {
  const Value raised = x < low ? low : x;
  return raised > high ? high : raised;
}

double Sigmoid(double x) { return 1 / (1 + std::exp(-x)); }

double Softplus(double x) { return (x > 0 ? x : 0) + std::log1p(std::exp(-std::fabs(x))); }

double Sign(double x) { return x > 0 ? 1 : x < 0 ? -1 : x == 0 ? 0 : x; }

constexpr double kNormalPeak = std::numbers::inv_sqrtpi / std::numbers::sqrt2;
constexpr double kGeluCubic = 0.044715;

double NormalCdf(double x, bool approximate) {
  if (approximate) return Sigmoid(4 * kNormalPeak * (x + kGeluCubic * x * x * x));
  return std::erfc(-x / std::numbers::sqrt2) / 2;
}

double GeluSlope(double x, bool approximate) {
  const double cdf = NormalCdf(x, approximate);
  const double density = approximate ? 4 * cdf * NormalCdf(-x, true) * (1 + 3 * kGeluCubic * x * x)
                                     : std::exp(-x * x / 2);
  return cdf + x * kNormalPeak * density;
}

double SwishSlope(double x) { return Sigmoid(x) * (1 + x * Sigmoid(-x)); }

double MishSlope(double x, double threshold) {
  const double gate = std::tanh(x > threshold ? x : Softplus(x));
  return gate + x * (1 - gate * gate) * (x > threshold ? 1 : Sigmoid(x));
}

double Round(double x, double decimals) {
  if (decimals == 0) return std::nearbyint(x);
  const double unit = std::pow(10.0, std::fabs(decimals));
  if (decimals > 0) return std::isfinite(x * unit) ? std::nearbyint(x * unit) / unit : x;
  if (!std::isfinite(x)) return x;
  return std::isfinite(unit) ? std::nearbyint(x / unit) * unit : 0 * x;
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
    PHI_FORMULA(clip, (V x, V low, V high), Clip(x, low, high));
    PHI_FORMULA(relu, (V x), x <= 0 ? 0 : x);
    PHI_FORMULA(maximum, (V x, V y), x > y || std::isnan(x) ? x : y);
    PHI_FORMULA(minimum, (V x, V y), x < y || std::isnan(x) ? x : y);
    PHI_FORMULA(remainder, (V x, V y), Remainder(x, y));
    PHI_FORMULA(floor_divide, (V x, V y), FloorDivide(x, y));
    PHI_FORMULA(equal, (V x, V y), x == y);
    PHI_FORMULA(not_equal, (V x, V y), x != y);
    PHI_FORMULA(less_than, (V x, V y), x < y);
    PHI_FORMULA(less_equal, (V x, V y), x <= y);
    PHI_FORMULA(greater_than, (V x, V y), x > y);
    PHI_FORMULA(greater_equal, (V x, V y), x >= y);
    PHI_FORMULA(isfinite, (V x), std::isfinite(x));
    PHI_FORMULA(isinf, (V x), std::isinf(x));
    PHI_FORMULA(isnan, (V x), std::isnan(x));
    PHI_FORMULA(logical_and, (V x, V y), x != 0 && y != 0);
    PHI_FORMULA(logical_or, (V x, V y), x != 0 || y != 0);
    PHI_FORMULA(logical_xor, (V x, V y), (x != 0) != (y != 0));
    PHI_FORMULA(logical_not, (V x), x == 0);
    PHI_FORMULA(where, (V condition, V x, V y), condition != 0 ? x : y);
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
    PHI_FORMULA(add, (V x, V y), Bits(x) + Bits(y));
    PHI_FORMULA(subtract, (V x, V y), Bits(x) - Bits(y));
    PHI_FORMULA(multiply, (V x, V y), Bits(x) * Bits(y));
    PHI_FORMULA(divide, (V x, V y), Divide(x, y));
    PHI_FORMULA(abs, (V x), x < 0 ? -Bits(x) : Bits(x));
    PHI_FORMULA(sign, (V x), (x > 0) - (x < 0));
    PHI_FORMULA(square, (V x), Bits(x) * Bits(x));
    PHI_FORMULA(scale, (V x, V scale, V bias, V after),
                after ? Bits(x) * Bits(scale) + Bits(bias) : (Bits(x) + Bits(bias)) * Bits(scale));
    PHI_FORMULA(bitwise_and, (V x, V y), x & y);
    PHI_FORMULA(bitwise_or, (V x, V y), x | y);
    PHI_FORMULA(bitwise_xor, (V x, V y), x ^ y);
    PHI_FORMULA(bitwise_not, (V x), ~x);
    PHI_FORMULA(bitwise_left_shift, (V x, V y), y < 0 || y >= 64 ? 0 : Bits(x) << y);
    PHI_FORMULA(right_shift, (V x, V y, V is_arithmetic, V width),
                ShiftRight(x, y, is_arithmetic, width));
    case Function::pow:
      PHI_FORMULA(elementwise_pow, (V x, V y), Power(x, y));
    case Function::ceil:
    case Function::floor:
      PHI_FORMULA(trunc, (V x), x);
    default:
      return SharedFormulaOf<Value>(function);
  }
}

template <>
Formula<double> FormulaOf(Function function) {
  using Value = double;
  using V = Value;
  switch (function) {
    PHI_FORMULA(add, (V x, V y), x + y);
    PHI_FORMULA(subtract, (V x, V y), x - y);
    PHI_FORMULA(multiply, (V x, V y), x * y);
    PHI_FORMULA(divide, (V x, V y), x / y);
    PHI_FORMULA(sgd, (V param, V rate, V grad), param - rate * grad);
    PHI_FORMULA(scale, (V x, V scale, V bias, V after),
                after != 0 ? x * scale + bias : (x + bias) * scale);
    PHI_FORMULA(scale_grad, (V dy, V scale), dy * scale);
    PHI_FORMULA(maximum_x_grad, (V x, V y, V dy), x == y ? dy / 2 : x < y ? 0 : dy);
    PHI_FORMULA(minimum_x_grad, (V x, V y, V dy), x == y ? dy / 2 : x > y ? 0 : dy);
    PHI_FORMULA(remainder_y_grad, (V x, V y, V dy), -dy * FloorDivide(x, y));
    PHI_FORMULA(pow, (V x, V y), std::pow(x, y));
    PHI_FORMULA(pow_grad, (V x, V dy, V y), dy * PowerSlope(x, y));
    PHI_FORMULA(elementwise_pow, (V x, V y), std::pow(x, y));
    PHI_FORMULA(elementwise_pow_x_grad, (V x, V y, V dy), dy * PowerSlope(x, y));
    PHI_FORMULA(elementwise_pow_y_grad, (V x, V y, V dy),
                x == 0 && y >= 0 ? 0 : dy * std::log(x) * std::pow(x, y));

    PHI_FORMULA(celu, (V x, V alpha), x > 0 ? x : alpha * std::expm1(x / alpha));
    PHI_FORMULA(celu_grad, (V x, V dy, V alpha), x > 0 ? dy : dy * std::exp(x / alpha));
    PHI_FORMULA(clip_grad, (V x, V dy, V low, V high), x >= low && x <= high ? dy : 0);
    PHI_FORMULA(elu, (V x, V alpha), x > 0 ? x : alpha * std::expm1(x));
    PHI_FORMULA(elu_grad, (V x, V, V dy, V alpha), x > 0 ? dy : dy * alpha * std::exp(x));
    PHI_FORMULA(gelu, (V x, V approximate), x * NormalCdf(x, approximate != 0));
    PHI_FORMULA(gelu_grad, (V x, V dy, V approximate), dy * GeluSlope(x, approximate != 0));
    PHI_FORMULA(hardshrink, (V x, V threshold), std::fabs(x) <= threshold ? 0 : x);
    PHI_FORMULA(hardshrink_grad, (V x, V dy, V threshold), std::fabs(x) <= threshold ? 0 : dy);
    PHI_FORMULA(hardsigmoid, (V x, V slope, V offset), Clip(slope * x + offset, 0.0, 1.0));
    PHI_FORMULA(hardsigmoid_grad, (V out, V dy, V slope), out > 0 && out < 1 ? dy * slope : 0);
    PHI_FORMULA(hardswish, (V x), x * (Clip(x + 3, 0.0, 6.0) / 6));
    PHI_FORMULA(hardswish_grad, (V x, V dy), x <= -3 ? 0 : x >= 3 ? dy : dy * (x / 3 + 0.5));
    PHI_FORMULA(sloped_hardswish, (V x, V slope, V offset), x * Clip(slope * x + offset, 0.0, 1.0));
    PHI_FORMULA(hardtanh, (V x, V low, V high), Clip(x, low, high));
    PHI_FORMULA(hardtanh_grad, (V x, V dy, V low, V high), x > low && x < high ? dy : 0);
    PHI_FORMULA(leaky_relu, (V x, V slope), x > 0 ? x : slope * x);
    PHI_FORMULA(leaky_relu_grad, (V x, V dy, V slope), x >= 0 ? dy : slope * dy);
    PHI_FORMULA(logsigmoid, (V x), -Softplus(-x));
    PHI_FORMULA(logsigmoid_grad, (V x, V dy), dy * Sigmoid(-x));
    PHI_FORMULA(mish, (V x, V threshold), x * std::tanh(x > threshold ? x : Softplus(x)));
    PHI_FORMULA(mish_grad, (V x, V dy, V threshold), dy * MishSlope(x, threshold));
    PHI_FORMULA(prelu, (V x, V slope), x > 0 ? x : slope * x);
    PHI_FORMULA(prelu_x_grad, (V x, V dy, V slope), x > 0 ? dy : slope * dy);
    PHI_FORMULA(prelu_alpha_grad, (V x, V dy), x > 0 ? 0 : x * dy);
    PHI_FORMULA(relu_grad, (V out, V dy), out <= 0 ? 0 : dy);
    PHI_FORMULA(relu6, (V x), Clip(x, 0.0, 6.0));
    PHI_FORMULA(relu6_grad, (V out, V dy), out > 0 && out < 6 ? dy : 0);
    PHI_FORMULA(selu, (V x, V scale, V alpha), scale * (x > 0 ? x : alpha * std::expm1(x)));
    PHI_FORMULA(selu_grad, (V out, V dy, V scale, V alpha),
                dy * (out > 0 ? scale : out + scale * alpha));
    PHI_FORMULA(sigmoid, (V x), Sigmoid(x));
    PHI_FORMULA(sigmoid_grad, (V out, V dy), dy * out * (1 - out));
    PHI_FORMULA(silu, (V x), x * Sigmoid(x));
    PHI_FORMULA(silu_grad, (V x, V, V dy), dy * SwishSlope(x));
    PHI_FORMULA(softplus, (V x, V beta, V threshold),
                beta * x > threshold ? x : Softplus(beta * x) / beta);
    PHI_FORMULA(softplus_grad, (V x, V dy, V beta, V threshold),
                beta * x > threshold ? dy : dy * Sigmoid(beta * x));
    PHI_FORMULA(softshrink, (V x, V threshold),
                std::fabs(x) <= threshold ? 0 : x - Sign(x) * threshold);
    PHI_FORMULA(softshrink_grad, (V x, V dy, V threshold), std::fabs(x) <= threshold ? 0 : dy);
    PHI_FORMULA(softsign, (V x), x / (1 + std::fabs(x)));
    PHI_FORMULA(softsign_grad, (V x, V dy), dy / std::pow(1 + std::fabs(x), 2));
    PHI_FORMULA(swish, (V x), x * Sigmoid(x));
    PHI_FORMULA(swish_grad, (V x, V dy), dy * SwishSlope(x));
    PHI_FORMULA(sloped_swish, (V x, V slope), x * Sigmoid(slope * x));
    PHI_FORMULA(tanh, (V x), std::tanh(x));
    PHI_FORMULA(tanh_grad, (V out, V dy), dy * (1 - out * out));
    PHI_FORMULA(tanh_shrink, (V x), x - std::tanh(x));
    PHI_FORMULA(tanh_shrink_grad, (V x, V dy), dy * std::pow(std::tanh(x), 2));
    PHI_FORMULA(thresholded_relu, (V x, V threshold, V value), x <= threshold ? value : x);
    PHI_FORMULA(thresholded_relu_grad, (V x, V dy, V threshold), x <= threshold ? 0 : dy);

    PHI_FORMULA(abs, (V x), std::fabs(x));
    PHI_FORMULA(abs_grad, (V x, V dy), dy * Sign(x));
    PHI_FORMULA(acos, (V x), std::acos(x));
    PHI_FORMULA(acos_grad, (V x, V dy), -dy / std::sqrt(1 - x * x));
    PHI_FORMULA(acosh, (V x), std::acosh(x));
    PHI_FORMULA(acosh_grad, (V x, V dy), dy / std::sqrt(x * x - 1));
    PHI_FORMULA(asin, (V x), std::asin(x));
    PHI_FORMULA(asin_grad, (V x, V dy), dy / std::sqrt(1 - x * x));
    PHI_FORMULA(asinh, (V x), std::asinh(x));
    PHI_FORMULA(asinh_grad, (V x, V dy), dy / std::hypot(x, 1.0));
    PHI_FORMULA(atan, (V x), std::atan(x));
    PHI_FORMULA(atan_grad, (V x, V dy), dy / (1 + x * x));
    PHI_FORMULA(atanh, (V x), std::atanh(x));
    PHI_FORMULA(atanh_grad, (V x, V dy), dy / (1 - x * x));
    PHI_FORMULA(cos, (V x), std::cos(x));
    PHI_FORMULA(cos_grad, (V x, V dy), -dy * std::sin(x));
    PHI_FORMULA(cosh, (V x), std::cosh(x));
    PHI_FORMULA(cosh_grad, (V x, V dy), dy * std::sinh(x));
    PHI_FORMULA(erf, (V x), std::erf(x));
    PHI_FORMULA(erf_grad, (V x, V dy), dy * 2 * std::numbers::inv_sqrtpi * std::exp(-x * x));
    PHI_FORMULA(exp, (V x), std::exp(x));
    PHI_FORMULA(exp_grad, (V out, V dy), dy * out);
    PHI_FORMULA(expm1, (V x), std::expm1(x));
    PHI_FORMULA(expm1_grad, (V out, V dy), dy * (out + 1));
    PHI_FORMULA(log, (V x), std::log(x));
    PHI_FORMULA(log_grad, (V x, V dy), dy / x);
    PHI_FORMULA(log1p, (V x), std::log1p(x));
    PHI_FORMULA(log1p_grad, (V x, V dy), dy / (1 + x));
    PHI_FORMULA(reciprocal, (V x), 1 / x);
    PHI_FORMULA(reciprocal_grad, (V out, V dy), -dy * out * out);
    PHI_FORMULA(rsqrt, (V x), 1 / std::sqrt(x));
    PHI_FORMULA(rsqrt_grad, (V out, V dy), -dy * out * out * out / 2);
    PHI_FORMULA(sin, (V x), std::sin(x));
    PHI_FORMULA(sin_grad, (V x, V dy), dy * std::cos(x));
    PHI_FORMULA(sinh, (V x), std::sinh(x));
    PHI_FORMULA(sinh_grad, (V x, V dy), dy * std::cosh(x));
    PHI_FORMULA(sqrt, (V x), std::sqrt(x));
    PHI_FORMULA(sqrt_grad, (V out, V dy), dy / (2 * out));
    PHI_FORMULA(square, (V x), x * x);
    PHI_FORMULA(square_grad, (V x, V dy), 2 * x * dy);
    PHI_FORMULA(tan, (V x), std::tan(x));
    PHI_FORMULA(tan_grad, (V x, V dy), dy / std::pow(std::cos(x), 2));

    PHI_FORMULA(ceil, (V x), std::ceil(x));
    PHI_FORMULA(floor, (V x), std::floor(x));
    PHI_FORMULA(round, (V x, V decimals), Round(x, decimals));
    PHI_FORMULA(sign, (V x), Sign(x));
    PHI_FORMULA(trunc, (V x), std::trunc(x));
    case Function::ceil_grad:
    case Function::floor_grad:
    case Function::round_grad:
    case Function::sign_grad:
      PHI_FORMULA(trunc_grad, (), 0);
    default:
      return SharedFormulaOf<Value>(function);
  }
}

}  // namespace phi
