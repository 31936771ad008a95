// Our own convolution algorithms, and the choice between them and oneDNN's.
#pragma once

#include <array>

#include "impl/blocks/blocks.h"
#include "impl/host/simd.h"
#include "phi/onednn/onednn_context.h"

namespace phi::simd {

enum class Algorithm { kOneDNN, kDirect, kWinograd2, kWinograd4 };

// As the extra conv_algorithm and the tuning cache spell them.
inline constexpr std::array<std::string_view, 4> kAlgorithmNames = {"onednn", "direct", "winograd2",
                                                                    "winograd4"};

bool Supports(Algorithm algorithm, const ConvGeometry& g);
// From the shapes alone. `keeps_filter` says whether the packed filter outlives the call.
Algorithm DefaultAlgorithm(const ConvGeometry& g, bool keeps_filter);

// ConvForward by an algorithm that supports `g`.
DenseTensor Convolve(const OneDNNContext& dev_ctx, Algorithm algorithm, const ConvGeometry& g,
                     const DenseTensor& input, const DenseTensor& filter, const Epilogue& epilogue);

// FusedMatMul of two matrices, as a 1x1 convolution. It pays if `b` is a constant, which oneDNN's
// AVX2 product would pack anew on every call.
DenseTensor MultiplyByConstant(const OneDNNContext& dev_ctx, const DenseTensor& a,
                               const DenseTensor& b, const Epilogue& epilogue);

}  // namespace phi::simd
