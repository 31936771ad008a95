#pragma once

#include "impl/blocks/blocks.h"

namespace phi {

template <typename Context>
DenseTensor Scaled(const Context& dev_ctx, const DenseTensor& x, double factor) {
  if (factor == 1) return x;
  return Binary(dev_ctx, BinaryOp::kMultiply, x, Full(dev_ctx, {x.dtype(), {}}, factor));
}

}  // namespace phi
