// Integer products in float64, which holds their sums exactly.
#include "impl/kernels/quantized_kernels.h"
#include "phi/core/strided.h"
#include "wide.h"

namespace phi {
namespace {

// As float64, less the zero point of each index of `axis`. One zero point serves all, and none is
// 0.
DenseTensor Centred(const CPUContext& dev_ctx, const DenseTensor& x,
                    const std::vector<int32_t>& zeros, int axis, const DDim& order) {
  DenseTensor wide = Widen(dev_ctx, x, order);
  if (zeros.empty()) return wide;
  DDim along = DDim::Filled(x.rank(), 0);
  along[axis] = zeros.size() > 1;
  double* const values = wide.data<double>();
  ForEachOffset<2>(x.dims(), {wide.strides(), along},
                   [&](auto at) { values[at[0]] -= zeros[at[1]]; });
  return wide;
}

}  // namespace

template <>
DenseTensor IntegerConv(const CPUContext& dev_ctx, const ConvGeometry& g,
                        const IntegerOperands& operands, const Rescaling& rescaling) {
  const DDim order = ChannelsLastOrder(operands.x.rank());
  const DenseTensor sums =
      ConvForward(dev_ctx, g, Centred(dev_ctx, operands.x, {operands.x_zero}, 0, order),
                  Centred(dev_ctx, operands.weights, operands.weight_zeros, 0, order), {});
  return Rescaled(dev_ctx, Widen(dev_ctx, sums, order), rescaling);
}

template <>
DenseTensor IntegerMatMul(const CPUContext& dev_ctx, const IntegerOperands& operands,
                          const Rescaling& rescaling) {
  const int rank = operands.x.rank();
  const DDim order = DDim::Axes(rank);
  const DenseTensor sums =
      MatMul(dev_ctx, Centred(dev_ctx, operands.x, {operands.x_zero}, 0, order),
             Centred(dev_ctx, operands.weights, operands.weight_zeros, rank - 1, order));
  return Rescaled(dev_ctx, sums, rescaling);
}

template <>
DenseTensor RescaledIntegers(const CPUContext& dev_ctx, const DenseTensor& x,
                             const Rescaling& rescaling) {
  return Rescaled(dev_ctx, x, rescaling);
}

}  // namespace phi

PHI_REGISTER(module) {
  phi::RegisterQuantizedKernels<phi::CPUContext>(module, phi::DataLayout::STRIDED);
}
