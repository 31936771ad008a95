// Defines RowOf for the instruction set PHI_ISA.
#pragma once

#include "onednn/tuned/vector_math.h"

// One case of a switch. Of the operands that the formula names, `inputs` come from tensors.
// Not a lambda, whose conversion to a pointer GCC compiles without the instruction set.
#define PHI_FORMULA(name, inputs, names, expression)             \
  case Function::name: {                                         \
    struct Formula {                                             \
      PHI_VECTOR V operator() names const { return expression; } \
    };                                                           \
    return Loop<inputs, Formula>;                                \
  }

namespace phi::inline rt {
namespace onednn::PHI_ISA {
namespace {

template <int kInputs, typename Formula>
void Loop(const float* const* inputs, const float* attributes, float* out, int64_t count) {
  const float* const from[] = {inputs[0], inputs[1], inputs[2]};
  V v[Tile::kMaxInputs + Step::kMaxAttributes];
  for (int i = 0; i < Step::kMaxAttributes; ++i) v[kInputs + i] = Splat(attributes[i]);
  const Formula formula{};
  for (int64_t i = 0; i < count; i += kLanes) {
    for (int t = 0; t < kInputs; ++t) std::memcpy(&v[t], from[t] + i, sizeof(V));
    V result;
    if constexpr (requires { formula(*v); }) {
      result = formula(v[0]);
    } else if constexpr (requires { formula(*v, *v); }) {
      result = formula(v[0], v[1]);
    } else if constexpr (requires { formula(*v, *v, *v); }) {
      result = formula(v[0], v[1], v[2]);
    } else {
      result = formula(v[0], v[1], v[2], v[3]);
    }
    std::memcpy(out + i, &result, sizeof(V));
  }
}

constexpr float kNormalPeak = std::numbers::inv_sqrtpi / std::numbers::sqrt2;
constexpr float kGeluCubic = 0.044715;

PHI_VECTOR V GeluLogit(V x) { return 4 * kNormalPeak * x * (1 + kGeluCubic * x * x); }

PHI_VECTOR V Gelu(V x, bool approximate) {
  return x * (approximate ? Sigmoid(GeluLogit(x)) : NormalCdf(x));
}

PHI_VECTOR V GeluSlope(V x, bool approximate) {
  if (!approximate) return NormalCdf(x) + x * kNormalPeak * Exp(-0.5f * x * x);
  // The density is 0 beyond, where its factors would overflow.
  const V near = Clip(x, -20, 20), logit = GeluLogit(near), cdf = Sigmoid(logit);
  return cdf + x * (4 * kNormalPeak * cdf * Sigmoid(-logit) * (1 + 3 * kGeluCubic * near * near));
}

PHI_VECTOR V SwishSlope(V x) { return Sigmoid(x) * (1 + x * Sigmoid(-x)); }

PHI_VECTOR V MishGate(V x, V threshold) { return Tanh(x > threshold ? x : Softplus(x)); }

PHI_VECTOR V MishSlope(V x, V threshold) {
  // 1 - tanh(s)^2 would cancel where the gate is nearly 1.
  const V s = x > threshold ? x : Softplus(x), half = Sigmoid(-2 * Abs(s));
  return Tanh(s) + x * (4 * half * (1 - half)) * (x > threshold ? Splat(1) : Sigmoid(x));
}

// Scaling in float32 would round some values to the wrong side.
PHI_VECTOR V Round(V x, float decimals) {
  if (decimals == 0) return Abs(x) < 0x1p23f ? CopySign(Abs(x) + 0x1p23f - 0x1p23f, x) : x;
  // Beyond 10^60, no float32 is changed, or none is left.
  const double scale = std::pow(10.0, std::fmin(std::fabs(decimals), 60.0));
  for (int lane = 0; lane < kLanes; ++lane) {
    x[lane] = decimals > 0 ? std::nearbyint(x[lane] * scale) / scale
                           : std::nearbyint(x[lane] / scale) * scale;
  }
  return x;
}

}  // namespace

Row RowOf(Function function) {
  switch (function) {
    PHI_FORMULA(add, 2, (V x, V y), x + y);
    PHI_FORMULA(subtract, 2, (V x, V y), x - y);
    PHI_FORMULA(multiply, 2, (V x, V y), x * y);
    PHI_FORMULA(divide, 2, (V x, V y), x / y);
    PHI_FORMULA(maximum, 2, (V x, V y), y == y ? AtLeast(x, y) : y);
    PHI_FORMULA(minimum, 2, (V x, V y), y == y ? AtMost(x, y) : y);
    PHI_FORMULA(elementwise_pow, 2, (V x, V y), Pow(x, y));
    PHI_FORMULA(pow, 1, (V x, V y), Pow(x, y));
    PHI_FORMULA(sgd, 3, (V param, V rate, V grad), param - rate * grad);
    PHI_FORMULA(scale, 1, (V x, V scale, V bias, V after),
                after[0] != 0 ? x * scale + bias : (x + bias) * scale);
    PHI_FORMULA(scale_grad, 1, (V dy, V scale), dy * scale);

    PHI_FORMULA(abs, 1, (V x), Abs(x));
    PHI_FORMULA(abs_grad, 2, (V x, V dy), dy * (Abs(x) > 0 ? CopySign(Splat(1), x) : x));
    PHI_FORMULA(erf, 1, (V x), Erf(x));
    PHI_FORMULA(exp, 1, (V x), Exp(x));
    PHI_FORMULA(exp_grad, 2, (V out, V dy), dy * out);
    PHI_FORMULA(log, 1, (V x), Log(x));
    PHI_FORMULA(reciprocal, 1, (V x), 1 / x);
    PHI_FORMULA(round, 1, (V x, V decimals), Round(x, decimals[0]));
    PHI_FORMULA(rsqrt, 1, (V x), 1 / Sqrt(x));
    PHI_FORMULA(sqrt, 1, (V x), Sqrt(x));
    PHI_FORMULA(sqrt_grad, 2, (V out, V dy), dy / (2 * out));
    PHI_FORMULA(square, 1, (V x), x * x);

    PHI_FORMULA(clip_grad, 2, (V x, V dy, V low, V high), (x >= low) & (x <= high) ? dy : V{});
    PHI_FORMULA(elu, 1, (V x, V alpha), x > 0 ? x : alpha * Expm1(x));
    PHI_FORMULA(elu_grad, 3, (V x, V, V dy, V alpha), x > 0 ? dy : dy * alpha * Exp(x));
    PHI_FORMULA(gelu, 1, (V x, V approximate), Gelu(x, approximate[0] != 0));
    PHI_FORMULA(gelu_grad, 2, (V x, V dy, V approximate), dy * GeluSlope(x, approximate[0] != 0));
    PHI_FORMULA(hardsigmoid, 1, (V x, V slope, V offset), Clip(slope * x + offset, 0, 1));
    PHI_FORMULA(hardswish, 1, (V x), x * (Clip(x + 3, 0, 6) * (1.f / 6)));
    PHI_FORMULA(hardswish_grad, 2, (V x, V dy),
                x <= -3  ? V{}
                : x >= 3 ? dy
                         : dy * (x + 1.5f) * (1.f / 3));
    PHI_FORMULA(sloped_hardswish, 1, (V x, V slope, V offset), x * Clip(slope * x + offset, 0, 1));
    PHI_FORMULA(leaky_relu, 1, (V x, V slope), x > 0 ? x : slope * x);
    PHI_FORMULA(leaky_relu_grad, 2, (V x, V dy, V slope), x >= 0 ? dy : slope * dy);
    PHI_FORMULA(mish, 1, (V x, V threshold), x * MishGate(x, threshold));
    PHI_FORMULA(mish_grad, 2, (V x, V dy, V threshold), dy * MishSlope(x, threshold));
    PHI_FORMULA(prelu, 2, (V x, V slope), x > 0 ? x : slope * x);
    PHI_FORMULA(prelu_x_grad, 3, (V x, V dy, V slope), x > 0 ? dy : slope * dy);
    PHI_FORMULA(prelu_alpha_grad, 2, (V x, V dy), x > 0 ? V{} : x * dy);
    PHI_FORMULA(relu, 1, (V x), x <= 0 ? V{} : x);
    PHI_FORMULA(relu_grad, 2, (V out, V dy), out <= 0 ? V{} : dy);
    PHI_FORMULA(relu6, 1, (V x), Clip(x, 0, 6));
    PHI_FORMULA(relu6_grad, 2, (V out, V dy), (out > 0) & (out < 6) ? dy : V{});
    PHI_FORMULA(sigmoid, 1, (V x), Sigmoid(x));
    PHI_FORMULA(sigmoid_grad, 2, (V out, V dy), dy * out * (1 - out));
    PHI_FORMULA(silu_grad, 3, (V x, V, V dy), dy * SwishSlope(x));
    PHI_FORMULA(softplus, 1, (V x, V beta, V threshold),
                beta * x > threshold ? x : Softplus(beta * x) / beta);
    PHI_FORMULA(softplus_grad, 2, (V x, V dy, V beta, V threshold),
                beta * x > threshold ? dy : dy * Sigmoid(beta * x));
    PHI_FORMULA(swish_grad, 2, (V x, V dy), dy * SwishSlope(x));
    PHI_FORMULA(sloped_swish, 1, (V x, V slope), x * Sigmoid(slope * x));
    PHI_FORMULA(tanh, 1, (V x), Tanh(x));
    PHI_FORMULA(tanh_grad, 2, (V out, V dy), dy * (1 - out) * (1 + out));
    case Function::hardtanh:
      PHI_FORMULA(clip, 1, (V x, V low, V high), Clip(x, low, high));
    case Function::silu:
      PHI_FORMULA(swish, 1, (V x), x / (1 + Exp(-x)));
    default:
      return nullptr;
  }
}

}  // namespace onednn::PHI_ISA
}  // namespace phi::inline rt
