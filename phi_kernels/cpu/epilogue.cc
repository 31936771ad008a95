#include <cmath>
#include <numbers>

#include "wide.h"

namespace phi {
namespace {

double Sigmoid(double x) { return 1 / (1 + std::exp(-x)); }

double Activate(const Activation& activation, double x) {
  const auto [kind, alpha, beta] = activation;
  switch (kind) {
    case Activation::kNone:
      break;
    case Activation::kAbs:
      return std::fabs(x);
    case Activation::kClip:
      return std::clamp(x, alpha, beta);
    case Activation::kGeluErf:
      return x / 2 * std::erfc(-x / std::numbers::sqrt2);
    case Activation::kGeluTanh:
      return x * Sigmoid(2 * std::sqrt(2 / std::numbers::pi) * (x + 0.044715 * x * x * x));
    case Activation::kHardSigmoid:
      return std::clamp(alpha * x + beta, 0.0, 1.0);
    case Activation::kHardSwish:
      return x * std::clamp(alpha * x + beta, 0.0, 1.0);
    case Activation::kMish:
      return x * std::tanh(std::log1p(std::exp(x)));
    case Activation::kRelu:
      return x < 0 ? (alpha == 0 ? 0 : alpha * x) : x;
    case Activation::kSigmoid:
      return Sigmoid(x);
    case Activation::kSqrt:
      return std::sqrt(x);
    case Activation::kSwish:
      return x * Sigmoid(alpha * x);
    case Activation::kTanh:
      return std::tanh(x);
  }
  return x;
}

}  // namespace

template <>
DenseTensor ApplyEpilogue(const CPUContext& dev_ctx, DenseTensor result, const Epilogue& epilogue) {
  if (!epilogue.bias && !epilogue.residual && !epilogue.activation.kind) return result;
  const DDim order = ChannelsLastOrder(result.rank());
  DenseTensor wide = Widen(dev_ctx, result, order);
  double* values = wide.data<double>();
  const auto add_repeating = [&](const DenseTensor& terms) {
    for (int64_t i = 0; i < wide.numel(); ++i) values[i] += terms.data<double>()[i % terms.numel()];
  };
  if (epilogue.bias) add_repeating(Widen(dev_ctx, *epilogue.bias));
  if (epilogue.residual) add_repeating(Widen(dev_ctx, *epilogue.residual, order));
  for (int64_t i = 0; i < wide.numel(); ++i) values[i] = Activate(epilogue.activation, values[i]);
  return Narrow(dev_ctx, wide, result.dtype(), result.AxisOrder());
}

}  // namespace phi
