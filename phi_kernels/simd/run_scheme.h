// Convolutions and their gradients by a scheme, on all threads. They take what Supports(kDirect)
// does, without groups or an empty result, and give nothing if a value was not finite: the sums and
// the padding's zeros would spread it.
#pragma once

#include <optional>

#include "simd/convolve.h"
#include "simd/scheme.h"

namespace phi::simd {

// The result from the input, or the input's gradient from the result's.
std::optional<DenseTensor> ImageByScheme(const OneDNNContext& dev_ctx, Method method,
                                         Unknown unknown, const ConvGeometry& g,
                                         const DenseTensor& source, const DenseTensor& filter);

std::optional<DenseTensor> FilterGradByScheme(const OneDNNContext& dev_ctx, Method method,
                                              const ConvGeometry& g, const DenseTensor& input,
                                              const DenseTensor& out_grad);

}  // namespace phi::simd
