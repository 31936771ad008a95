#pragma once

#include "phi/infermeta/epilogue.h"
#include "phi/onednn/onednn_context.h"

namespace phi::inline rt::onednn {

// The FusedMatMul block, by a primitive that is made for these shapes.
DenseTensor MultiplyByPrimitive(const OneDNNContext& dev_ctx, const DenseTensor& a,
                                const DenseTensor& b, const Epilogue& epilogue);

}  // namespace phi::inline rt::onednn
