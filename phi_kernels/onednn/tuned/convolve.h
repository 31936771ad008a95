// Our own algorithms for a convolution and its gradients. conv_choice.cc chooses among them.
#pragma once

#include <optional>

#include "impl/blocks/blocks.h"
#include "impl/host/simd.h"
#include "phi/onednn/onednn_context.h"

namespace phi::simd {

inline bool IsDepthwise(const ConvGeometry& g) {
  return g.groups > 1 && g.groups == g.input[1] && g.groups == g.output[1];
}

// How many squares of that side cover the result.
inline int64_t TileCount(const ConvGeometry& g, int64_t side) {
  return g.output[0] * ((g.output[2] + side - 1) / side) * ((g.output[3] + side - 1) / side);
}

// Whether the direct and the Winograd algorithms can compute `g` on this CPU.
bool FitsDirect(const ConvGeometry& g);
bool FitsWinograd(const ConvGeometry& g);
// Whether F(4x4) keeps the filter as its 9 taps, and transforms them as it goes.
bool TransformsTapsLate(const ConvGeometry& g);

DenseTensor ConvolveDirectly(const OneDNNContext& dev_ctx, const ConvGeometry& g,
                             const DenseTensor& input, const DenseTensor& filter,
                             const Epilogue& epilogue);
// `tile` is the side of a tile of the result: 2 or 4.
DenseTensor ConvolveByWinograd(const OneDNNContext& dev_ctx, int tile, const ConvGeometry& g,
                               const DenseTensor& input, const DenseTensor& filter,
                               const Epilogue& epilogue);

// Without groups. They give nothing if a value was not finite, which the padding's zeros would
// spread.
std::optional<DenseTensor> InputGradDirectly(const OneDNNContext& dev_ctx, const ConvGeometry& g,
                                             const DenseTensor& filter,
                                             const DenseTensor& out_grad);
std::optional<DenseTensor> FilterGradDirectly(const OneDNNContext& dev_ctx, const ConvGeometry& g,
                                              const DenseTensor& input,
                                              const DenseTensor& out_grad);

// The input's gradient for a strided convolution along one row, followed by `epilogue`. Nothing if
// a weight is not finite.
bool FitsPhases(const ConvGeometry& g);
std::optional<DenseTensor> TransposeByPhases(const OneDNNContext& dev_ctx, const ConvGeometry& g,
                                             const DenseTensor& filter, const DenseTensor& x,
                                             const Epilogue& epilogue);

// By F(4x4, 3x3), of channels-last images. Nothing if it cannot keep the accuracy.
std::optional<DenseTensor> FilterGradByWinograd(const OneDNNContext& dev_ctx, const ConvGeometry& g,
                                                const DenseTensor& input,
                                                const DenseTensor& out_grad);

}  // namespace phi::simd
