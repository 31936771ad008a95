#pragma once

#include "onednn/tuned/convolve.h"

namespace phi::simd {

// ConvFilterGrad, by Winograd's F(4x4, 3x3) or a scheme, where that pays or conv_algorithm asks for
// it.
DenseTensor FilterGrad(const OneDNNContext& dev_ctx, const ConvGeometry& g,
                       const DenseTensor& input, const DenseTensor& out_grad);

}  // namespace phi::simd
