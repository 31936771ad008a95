// A fused activation of one number, on the host.
#pragma once

#include <algorithm>
#include <cmath>
#include <numbers>

#include "phi/infermeta/epilogue.h"

namespace phi {

inline double Activate(const Activation& activation, double x) {
  const auto sigmoid = [](double value) { return 1 / (1 + std::exp(-value)); };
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
      return x * sigmoid(2 * std::sqrt(2 / std::numbers::pi) * (x + 0.044715 * x * x * x));
    case Activation::kHardSigmoid:
      return std::clamp(alpha * x + beta, 0.0, 1.0);
    case Activation::kHardSwish:
      return x * std::clamp(alpha * x + beta, 0.0, 1.0);
    case Activation::kMish:
      return x * std::tanh(std::log1p(std::exp(x)));
    case Activation::kRelu:
      return x < 0 ? (alpha == 0 ? 0 : alpha * x) : x;
    case Activation::kSigmoid:
      return sigmoid(x);
    case Activation::kSqrt:
      return std::sqrt(x);
    case Activation::kSwish:
      return x * sigmoid(alpha * x);
    case Activation::kTanh:
      return std::tanh(x);
  }
  return x;
}

}  // namespace phi
