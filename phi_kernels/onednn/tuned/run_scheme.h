// A convolution's gradients by a scheme, on all threads. They give nothing if a value was not
// finite, which the padding's zeros would spread.
#pragma once

#include <optional>

#include "onednn/tuned/convolve.h"
#include "onednn/tuned/scheme.h"

namespace phi::simd {

// From conv_algorithm and the shapes.
bool UsesScheme(const Extras& extras, Unknown unknown, const ConvGeometry& g);

std::optional<DenseTensor> InputGradByScheme(const OneDNNContext& dev_ctx, const ConvGeometry& g,
                                             const DenseTensor& filter,
                                             const DenseTensor& out_grad);

std::optional<DenseTensor> FilterGradByScheme(const OneDNNContext& dev_ctx, const ConvGeometry& g,
                                              const DenseTensor& input,
                                              const DenseTensor& out_grad);

}  // namespace phi::simd
