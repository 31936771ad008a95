// A fused activation of one number, on the host.
#pragma once

#include "impl/host/float64_formulas.h"
#include "phi/infermeta/epilogue.h"

namespace phi {

inline double Activate(const Activation& activation, double x) {
  switch (activation.kind) {
#define PHI_CASE(kind, name, function, ...) \
  case Activation::kind:                    \
    return float64::formula::function(x, activation.alpha, activation.beta);
    PHI_FOR_EACH_ACTIVATION(PHI_CASE)
#undef PHI_CASE
    default:
      return x;
  }
}

}  // namespace phi
