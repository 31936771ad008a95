// Convolutions and their gradients by a scheme, on all threads. They take what Supports(kDirect)
// does, without groups or an empty result, and give nothing if a value was not finite: the sums and
// the padding's zeros would spread it.
#pragma once

#include <optional>

#include "simd/convolve.h"
#include "simd/scheme.h"

namespace phi::simd {

std::optional<DenseTensor> ResultByScheme(const OneDNNContext& dev_ctx, Method method,
                                          const ConvGeometry& g, const DenseTensor& input,
                                          const DenseTensor& filter, const Epilogue& epilogue);

std::optional<DenseTensor> InputGradByScheme(const OneDNNContext& dev_ctx, Method method,
                                             const ConvGeometry& g, const DenseTensor& filter,
                                             const DenseTensor& out_grad);

std::optional<DenseTensor> FilterGradByScheme(const OneDNNContext& dev_ctx, Method method,
                                              const ConvGeometry& g, const DenseTensor& input,
                                              const DenseTensor& out_grad);

}  // namespace phi::simd
