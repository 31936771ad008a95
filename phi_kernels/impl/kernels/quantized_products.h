// int8 convolution and matmul, for a host backend that has the two blocks of integer sums.
#pragma once

#include "impl/blocks/blocks.h"
#include "impl/host/quantization.h"
#include "phi/infermeta/precision.h"
#include "phi/ops/extras.h"

namespace phi {

// As ConvForward, of 8-bit integers and exact. The result is channels-last, in any dtype that holds
// it.
template <typename Context>
DenseTensor ConvSums(const Context& dev_ctx, const ConvGeometry& g, const DenseTensor& input,
                     const DenseTensor& filter);

// As MatMul, of 8-bit integers and exact. The result is in any dtype that holds it.
template <typename Context>
DenseTensor MatMulSums(const Context& dev_ctx, const DenseTensor& a, const DenseTensor& b);

// For the registration of a convolution or a matrix product.
inline void HonourPrecisionExtras(Kernel* kernel) {
  const DataType dtype = kernel->key().dtype;
  // A 16-bit kernel says for itself whether it can give float32.
  if (!IsHalf(dtype)) kernel->Honours(extra::force_fp32_output);
  if (IsQuantized(dtype)) {
    kernel->Honours(extra::onednn_data_type, extra::Scale_in, extra::Scale_weights,
                    extra::Scale_in_eltwise, extra::Scale_out);
  }
}

inline DenseTensor QuantizedInput(const DeviceContext& dev_ctx, const DenseTensor& input) {
  return Quantized(dev_ctx, input, {dev_ctx.GetDnnAttr(extra::Scale_in)}, 0);
}

inline DenseTensor QuantizedWeights(const DeviceContext& dev_ctx, const DenseTensor& weights,
                                    int channel_axis) {
  return Quantized(dev_ctx, weights, dev_ctx.GetDnnAttr(extra::Scale_weights), channel_axis);
}

template <typename Context>
DenseTensor QuantizedConv(const Context& dev_ctx, const ConvGeometry& g, const DenseTensor& input,
                          const DenseTensor& filter, Epilogue epilogue, DataType dtype) {
  const DenseTensor sums =
      ConvSums(dev_ctx, g, QuantizedInput(dev_ctx, input), QuantizedWeights(dev_ctx, filter, 0));
  DenseTensor residual;
  if (epilogue.residual) {
    residual = InOrder(dev_ctx, *epilogue.residual, ChannelsLastOrder(input.rank()));
    epilogue.residual = &residual;
  }
  return Rescaled(dev_ctx, sums, g.output[1], epilogue, dtype);
}

template <typename Context>
DenseTensor QuantizedMatMul(const Context& dev_ctx, const DenseTensor& a, const DenseTensor& b,
                            DataType dtype) {
  const int columns = b.rank() - 1;
  const DenseTensor sums =
      MatMulSums(dev_ctx, QuantizedInput(dev_ctx, a), QuantizedWeights(dev_ctx, b, columns));
  return Rescaled(dev_ctx, sums, b.dims()[columns], {}, dtype);
}

}  // namespace phi
