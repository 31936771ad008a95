// Each addition in float32 may lose 2^-24 of the sum, and with equal terms the losses add up. So a
// convolution with longer sums than a kernel can keep within 1e-3 is cut in halves, again and
// again.
#pragma once

#include <functional>

#include "impl/blocks/blocks.h"
#include "phi/onednn/onednn_context.h"

namespace phi::inline rt::onednn {

// For a kernel that adds its terms one after the other.
inline constexpr int64_t kLongestSum = 1 << 14;

// How many terms an element has, at most.
inline int64_t ResultTerms(const ConvGeometry& g) {
  return product(g.filter.Slice(1, g.filter.size()));
}
inline int64_t InputGradTerms(const ConvGeometry& g) {
  return g.filter[0] / g.groups * product(g.filter.Slice(2, g.filter.size()));
}
inline int64_t FilterGradTerms(const ConvGeometry& g) {
  return g.output[0] * product(g.output.Slice(2, g.output.size()));
}

// Computes a half, from the same two operands in the same order.
using Half =
    std::function<DenseTensor(const ConvGeometry&, const DenseTensor&, const DenseTensor&)>;

DenseTensor ResultInHalves(const OneDNNContext& dev_ctx, const ConvGeometry& g,
                           const DenseTensor& input, const DenseTensor& filter,
                           const Epilogue& epilogue, const Half& half);
DenseTensor InputGradInHalves(const OneDNNContext& dev_ctx, const ConvGeometry& g,
                              const DenseTensor& filter, const DenseTensor& out_grad,
                              const Half& half);
DenseTensor FilterGradInHalves(const OneDNNContext& dev_ctx, const ConvGeometry& g,
                               const DenseTensor& input, const DenseTensor& out_grad,
                               const Half& half);

}  // namespace phi::inline rt::onednn
