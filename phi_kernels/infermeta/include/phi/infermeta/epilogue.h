#pragma once

#include "phi/core/extras.h"
#include "phi/tables/activations.h"

namespace phi::inline rt {

// `name` is one of fuse_activation's choices. A null parameter has the activation's usual value.
// kRelu has no slope and kLeakyRelu has one, whichever was named; relu6 becomes kClip.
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
