// A primitive takes the bias and the residual of an epilogue. The activation is left to our own
// loops, since oneDNN's turn NaN into a number.
#pragma once

#include "phi/core/state.h"
#include "phi/infermeta/epilogue.h"
#include "phi/onednn/onednn_context.h"

namespace phi::inline rt {
namespace onednn {

// Adds the residual, which the result's memory must hold beforehand.
dnnl::post_ops PostOps(const Epilogue& epilogue);

// What tells the primitives of two epilogues apart.
inline StateKey KeyOf(const Epilogue& epilogue) {
  return StateKey(epilogue.bias != nullptr, epilogue.residual != nullptr);
}

// Overwrites `sums`, which has no gaps.
DenseTensor Activated(const OneDNNContext& dev_ctx, DenseTensor sums, const Activation& activation);

}  // namespace onednn
}  // namespace phi::inline rt
