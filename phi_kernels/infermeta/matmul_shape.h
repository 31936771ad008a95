#pragma once

#include "phi/core/infer_context.h"

namespace phi {

// Checks the shapes of a matrix product's operands, and gives that of its result.
DDim ResolveMatmul(const InferContext& ctx, const MetaTensor& x, const MetaTensor& y,
                   bool transpose_x, bool transpose_y);

}  // namespace phi
