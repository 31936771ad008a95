#pragma once

#include <oneapi/dnnl/dnnl.hpp>

#include "phi/core/state.h"
#include "phi/infermeta/epilogue.h"

namespace phi::inline rt {
namespace onednn {

// oneDNN reads alpha and beta as we do.
dnnl::algorithm AlgorithmOf(Activation::Kind kind);

// Adds the residual, which the result's memory must hold beforehand, and then activates.
dnnl::post_ops PostOps(const Epilogue& epilogue);

// What tells the primitives of two epilogues apart.
inline StateKey KeyOf(const Epilogue& epilogue) {
  const auto [kind, alpha, beta] = epilogue.activation;
  return StateKey(epilogue.bias != nullptr, epilogue.residual != nullptr, kind, alpha, beta);
}

}  // namespace onednn
}  // namespace phi::inline rt
