#pragma once

#include "phi/core/extras.h"

namespace phi::inline rt {

struct Activation {
  enum Kind {
    kNone,
    kAbs,
    kClip,  // to [alpha, beta]
    kGeluErf,
    kGeluTanh,
    kHardSigmoid,  // clip(alpha * x + beta, 0, 1)
    kHardSwish,    // x * clip(alpha * x + beta, 0, 1)
    kMish,
    kRelu,  // alpha is the slope below zero
    kSigmoid,
    kSqrt,
    kSwish,  // x * sigmoid(alpha * x)
    kTanh,
  };

  Kind kind = kNone;
  double alpha = 0, beta = 0;
};

// `name` is one of fuse_activation's choices. A null parameter has the activation's usual value.
PHI_API Activation ResolveActivation(const std::string& name, const double* alpha,
                                     const double* beta);

// What the fused extras ask for: activation(result + bias + residual).
struct Epilogue {
  const DenseTensor* bias = nullptr;
  const DenseTensor* residual = nullptr;
  Activation activation;
};

// Reads Bias, ResidualData, fuse_activation, fuse_alpha and fuse_beta. Points into `extras`.
PHI_API Epilogue ResolveEpilogue(const Extras& extras);

}  // namespace phi::inline rt
