// The element-wise functions that float32 computes well, each written once. `V` is a vector in
// simd/loops/, a double on `cpu`, and a float on the GPU.
//
//     PHI_FORMULA(name, how many operands are tensors, (tensors, then attributes), expression)
//
// An expression has arithmetic, comparisons, `?:` (a vector computes both sides), and the functions
// of scalar_math.h and functions.h. `V{}` is zero, and K(number) any other constant that a float
// does not hold exactly. It must keep NaN, and must not cancel or overflow where its result would
// not; one that does belongs in cpu/elementwise_formulas.cc, which works in float64.
//
// Whoever includes this file defines PHI_FORMULA first.

// clang-format off
PHI_FORMULA(add, 2, (V x, V y), x + y)
PHI_FORMULA(subtract, 2, (V x, V y), x - y)
PHI_FORMULA(multiply, 2, (V x, V y), x * y)
PHI_FORMULA(divide, 2, (V x, V y), x / y)
PHI_FORMULA(maximum, 2, (V x, V y), y == y ? Larger(y, x) : y)
PHI_FORMULA(minimum, 2, (V x, V y), y == y ? Smaller(y, x) : y)
PHI_FORMULA(elementwise_pow, 2, (V x, V y), Pow(x, y))
PHI_FORMULA(pow, 1, (V x, V y), Pow(x, y))
PHI_FORMULA(sgd, 3, (V param, V rate, V grad), param - rate * grad)
PHI_FORMULA(scale, 1, (V x, V scale, V bias, V after),
            IsSet(after) ? x * scale + bias : (x + bias) * scale)
PHI_FORMULA(scale_grad, 1, (V dy, V scale), dy * scale)

PHI_FORMULA(abs, 1, (V x), Abs(x))
PHI_FORMULA(abs_grad, 2, (V x, V dy), dy * Sign(x))
PHI_FORMULA(erf, 1, (V x), Erf(x))
PHI_FORMULA(exp, 1, (V x), Exp(x))
PHI_FORMULA(exp_grad, 2, (V out, V dy), dy * out)
PHI_FORMULA(expm1, 1, (V x), Expm1(x))
PHI_FORMULA(expm1_grad, 2, (V out, V dy), dy * (out + 1))
PHI_FORMULA(log, 1, (V x), Log(x))
PHI_FORMULA(log_grad, 2, (V x, V dy), dy / x)
PHI_FORMULA(log1p, 1, (V x), Log1p(x))
PHI_FORMULA(log1p_grad, 2, (V x, V dy), dy / (1 + x))
PHI_FORMULA(reciprocal, 1, (V x), 1 / x)
PHI_FORMULA(rsqrt, 1, (V x), 1 / Sqrt(x))
PHI_FORMULA(sqrt, 1, (V x), Sqrt(x))
PHI_FORMULA(sqrt_grad, 2, (V out, V dy), dy / (2 * out))
PHI_FORMULA(square, 1, (V x), x * x)
PHI_FORMULA(square_grad, 2, (V x, V dy), 2 * (x * dy))

PHI_FORMULA(ceil, 1, (V x), -Floor(-x))
PHI_FORMULA(floor, 1, (V x), Floor(x))
PHI_FORMULA(round, 1, (V x, V decimals), Round(x, decimals))
PHI_FORMULA(sign, 1, (V x), Sign(x))
PHI_FORMULA(trunc, 1, (V x), CopySign(Floor(Abs(x)), x))

PHI_FORMULA(clip, 1, (V x, V low, V high), Clamp(x, low, high))
PHI_FORMULA(clip_grad, 2, (V x, V dy, V low, V high), (x >= low) & (x <= high) ? dy : V{})
PHI_FORMULA(elu, 1, (V x, V alpha), x > 0 ? x : alpha * Expm1OfNonPositive(x))
PHI_FORMULA(elu_grad, 3, (V x, V, V dy, V alpha), x > 0 ? dy : dy * alpha * Exp(x))
PHI_FORMULA(gelu, 1, (V x, V approximate),
            x * (IsSet(approximate) ? Sigmoid(GeluLogit(x)) : NormalCdf(x)))
PHI_FORMULA(gelu_grad, 2, (V x, V dy, V approximate), dy * GeluSlope(x, IsSet(approximate)))
PHI_FORMULA(hardshrink, 1, (V x, V threshold), Abs(x) <= threshold ? V{} : x)
PHI_FORMULA(hardshrink_grad, 2, (V x, V dy, V threshold), Abs(x) <= threshold ? V{} : dy)
PHI_FORMULA(hardsigmoid, 1, (V x, V slope, V offset), Clamp(slope * x + offset, V{}, K(1)))
PHI_FORMULA(hardsigmoid_grad, 2, (V out, V dy, V slope), (out > 0) & (out < 1) ? dy * slope : V{})
PHI_FORMULA(hardswish, 1, (V x), x * (Clamp(x + 3, V{}, K(6)) * K(1.0 / 6)))
PHI_FORMULA(hardswish_grad, 2, (V x, V dy),
            x <= -3 ? V{} : (x >= 3 ? dy : dy * ((x + 1.5f) * K(1.0 / 3))))
PHI_FORMULA(sloped_hardswish, 1, (V x, V slope, V offset), x * hardsigmoid(x, slope, offset))
PHI_FORMULA(hardtanh, 1, (V x, V low, V high), Clamp(x, low, high))
PHI_FORMULA(hardtanh_grad, 2, (V x, V dy, V low, V high), (x > low) & (x < high) ? dy : V{})
PHI_FORMULA(leaky_relu, 1, (V x, V slope), x > 0 ? x : slope * x)
PHI_FORMULA(leaky_relu_grad, 2, (V x, V dy, V slope), x >= 0 ? dy : slope * dy)
PHI_FORMULA(logsigmoid, 1, (V x), -Softplus(-x))
PHI_FORMULA(logsigmoid_grad, 2, (V x, V dy), dy * Sigmoid(-x))
PHI_FORMULA(mish, 1, (V x, V threshold), x * Tanh(x > threshold ? x : Softplus(x)))
PHI_FORMULA(mish_grad, 2, (V x, V dy, V threshold), dy * MishSlope(x, threshold))
PHI_FORMULA(prelu, 2, (V x, V slope), x > 0 ? x : slope * x)
PHI_FORMULA(prelu_x_grad, 3, (V x, V dy, V slope), x > 0 ? dy : slope * dy)
PHI_FORMULA(prelu_alpha_grad, 2, (V x, V dy), x > 0 ? V{} : x * dy)
PHI_FORMULA(relu, 1, (V x), x <= 0 ? V{} : x)
PHI_FORMULA(relu_grad, 2, (V out, V dy), out <= 0 ? V{} : dy)
PHI_FORMULA(relu6, 1, (V x), Clamp(x, V{}, K(6)))
PHI_FORMULA(relu6_grad, 2, (V out, V dy), (out > 0) & (out < 6) ? dy : V{})
PHI_FORMULA(selu, 1, (V x, V scale, V alpha), scale * (x > 0 ? x : alpha * Expm1(x)))
PHI_FORMULA(sigmoid, 1, (V x), Sigmoid(x))
PHI_FORMULA(sigmoid_grad, 2, (V out, V dy), dy * out * (1 - out))
PHI_FORMULA(silu, 1, (V x), TimesSigmoid(x, x))
PHI_FORMULA(silu_grad, 3, (V x, V, V dy), dy * SwishSlope(x))
PHI_FORMULA(softplus, 1, (V x, V beta, V threshold),
            beta * x > threshold ? x : Softplus(beta * x) / beta)
PHI_FORMULA(softplus_grad, 2, (V x, V dy, V beta, V threshold),
            beta * x > threshold ? dy : dy * Sigmoid(beta * x))
PHI_FORMULA(softshrink, 1, (V x, V threshold), Abs(x) <= threshold ? V{} : x - Sign(x) * threshold)
PHI_FORMULA(softshrink_grad, 2, (V x, V dy, V threshold), Abs(x) <= threshold ? V{} : dy)
PHI_FORMULA(softsign, 1, (V x), x / (1 + Abs(x)))
PHI_FORMULA(softsign_grad, 2, (V x, V dy), dy / (1 + Abs(x)) / (1 + Abs(x)))
PHI_FORMULA(stanh, 1, (V x, V a, V b), b * Tanh(a * x))
PHI_FORMULA(stanh_grad, 2, (V x, V dy, V a, V b),
            dy * (4 * a * b * Sigmoid(2 * a * x) * Sigmoid(-2 * a * x)))
PHI_FORMULA(swish, 1, (V x), TimesSigmoid(x, x))
PHI_FORMULA(swish_grad, 2, (V x, V dy), dy * SwishSlope(x))
PHI_FORMULA(sloped_swish, 1, (V x, V slope), TimesSigmoid(x, slope * x))
PHI_FORMULA(tanh, 1, (V x), Tanh(x))
PHI_FORMULA(tanh_grad, 2, (V out, V dy), dy * (1 - out) * (1 + out))
PHI_FORMULA(thresholded_relu, 1, (V x, V threshold, V value), x <= threshold ? value : x)
PHI_FORMULA(thresholded_relu_grad, 2, (V x, V dy, V threshold), x <= threshold ? V{} : dy)

PHI_FORMULA(silu_gate, 2, (V x, V y), silu(x) * y)
PHI_FORMULA(gelu_gate, 2, (V x, V y, V approximate), gelu(x, approximate) * y)
// clang-format on

#undef PHI_FORMULA
