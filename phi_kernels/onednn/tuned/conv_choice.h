// What the kernels of a convolution and of its gradient share.
#pragma once

#include "onednn/tuned/convolve.h"
#include "phi/core/call.h"

namespace phi::simd {

// Convolve, by the algorithm that the call's extras or the shapes choose.
DenseTensor Forward(const OneDNNContext& dev_ctx, const ConvGeometry& g, const DenseTensor& input,
                    const DenseTensor& filter, const Epilogue& epilogue);
// Empty if that algorithm is one of ours.
std::string WhyNotFor(const Call& call, const ConvGeometry& g);

}  // namespace phi::simd
