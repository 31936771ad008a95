// The three convolution blocks, each by the algorithm that the shapes or the call's extras choose.
#pragma once

#include "impl/blocks/blocks.h"
#include "phi/onednn/onednn_context.h"

namespace phi::simd {

// Over one or two spatial axes.
DenseTensor Forward(const OneDNNContext& dev_ctx, const ConvGeometry& g, const DenseTensor& input,
                    const DenseTensor& filter, const Epilogue& epilogue);
// Over two. A transposed convolution is the input's gradient, with an epilogue.
DenseTensor InputGrad(const OneDNNContext& dev_ctx, const ConvGeometry& g,
                      const DenseTensor& filter, const DenseTensor& out_grad,
                      const Epilogue& epilogue);
DenseTensor FilterGrad(const OneDNNContext& dev_ctx, const ConvGeometry& g,
                       const DenseTensor& input, const DenseTensor& out_grad);

// Whether that block may choose another algorithm than oneDNN's.
bool OwnsForward(const Extras& extras, const ConvGeometry& g, const DenseTensor& filter);
bool OwnsInputGrad(const Extras& extras, const ConvGeometry& g, const DenseTensor& filter);
bool OwnsFilterGrad(const Extras& extras, const ConvGeometry& g);

}  // namespace phi::simd
