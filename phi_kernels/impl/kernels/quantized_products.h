// The blocks of integer products, and the int8 calls that Paddle's Scale_* extras describe.
#pragma once

#include "impl/blocks/blocks.h"
#include "impl/host/quantization.h"
#include "impl/host/rescaling.h"
#include "phi/infermeta/precision.h"
#include "phi/ops/extras.h"

namespace phi {

// Tensors of int8 or uint8, whose zero points are subtracted before they are multiplied.
struct IntegerOperands {
  DenseTensor x, weights;
  int x_zero = 0;
  std::vector<int32_t> weight_zeros = {};  // One for each output channel, or none if all are 0.
};

// The exact sums of ConvForward, rescaled. The result is channels-last.
template <typename Context>
DenseTensor IntegerConv(const Context& dev_ctx, const ConvGeometry& g,
                        const IntegerOperands& operands, const Rescaling& rescaling);

// The same of MatMul.
template <typename Context>
DenseTensor IntegerMatMul(const Context& dev_ctx, const IntegerOperands& operands,
                          const Rescaling& rescaling);

// As Rescaled, with 8-bit integers for sums. All kUniformChannels channels are rescaled alike.
inline constexpr int64_t kUniformChannels = 64;
template <typename Context>
DenseTensor RescaledIntegers(const Context& dev_ctx, const DenseTensor& x,
                             const Rescaling& rescaling);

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

inline IntegerOperands QuantizedByExtras(const DeviceContext& dev_ctx, const DenseTensor& input,
                                         const DenseTensor& weights, int channel_axis) {
  return {Quantized(dev_ctx, input, {dev_ctx.GetDnnAttr(extra::Scale_in)}, 0),
          Quantized(dev_ctx, weights, dev_ctx.GetDnnAttr(extra::Scale_weights), channel_axis)};
}

template <typename Context>
DenseTensor QuantizedConv(const Context& dev_ctx, const ConvGeometry& g, const DenseTensor& input,
                          const DenseTensor& filter, const Epilogue& epilogue, DataType dtype) {
  Rescaling rescaling = RescalingByExtras(dev_ctx, g.output[1], epilogue, dtype);
  if (epilogue.residual) {
    rescaling.residual = InOrder(dev_ctx, *epilogue.residual, ChannelsLastOrder(input.rank()));
  }
  return IntegerConv(dev_ctx, g, QuantizedByExtras(dev_ctx, input, filter, 0), rescaling);
}

// Of alpha * a @ b. The residual is row-major.
template <typename Context>
DenseTensor QuantizedMatMul(const Context& dev_ctx, const DenseTensor& a, const DenseTensor& b,
                            DataType dtype, double alpha = 1, const Epilogue& epilogue = {}) {
  const int columns = b.rank() - 1;
  Rescaling rescaling = RescalingByExtras(dev_ctx, b.dims()[columns], epilogue, dtype);
  std::ranges::fill(rescaling.multipliers, alpha);
  return IntegerMatMul(dev_ctx, QuantizedByExtras(dev_ctx, a, b, columns), rescaling);
}

}  // namespace phi
