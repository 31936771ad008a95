// The convolution kernels, for any backend that has the three convolution blocks.
#pragma once

#include "impl/blocks/blocks.h"
#include "impl/kernels/quantized_products.h"
#include "phi/ops/conv1d.h"
#include "phi/ops/conv2d.h"
#include "phi/ops/conv2d_transpose.h"
#include "phi/ops/conv2d_transpose_bias.h"
#include "phi/ops/conv3d.h"
#include "phi/ops/depthwise_conv2d.h"

namespace phi {

// The context's epilogue, with the residual viewed as [N, C, ...] in `residual_view`.
inline Epilogue ChannelsFirstEpilogue(const DeviceContext& dev_ctx, const ConvGeometry& g,
                                      DenseTensor* residual_view) {
  Epilogue epilogue = ResolveEpilogue(dev_ctx.extras());
  if (epilogue.residual) {
    *residual_view = g.format.ToChannelsFirst(*epilogue.residual);
    epilogue.residual = residual_view;
  }
  return epilogue;
}

template <typename T, typename Context>
void FusedConv(const Context& dev_ctx, const DenseTensor& input, const DenseTensor& filter,
               const ConvAttrs& attrs, DenseTensor* out) {
  const ConvGeometry g = ResolveConv(input.dims(), filter.dims(), attrs);
  DenseTensor image = g.format.ToChannelsFirst(input), residual;
  const Epilogue epilogue = ChannelsFirstEpilogue(dev_ctx, g, &residual);
  if constexpr (std::is_integral_v<T>) {
    *out = g.format.ToCall(QuantizedConv(dev_ctx, g, image, filter, epilogue, out->dtype()));
  } else {
    if (dev_ctx.GetDnnAttr(extra::fuse_relu_before_depthwise_conv)) image = Relu(dev_ctx, image);
    *out = g.format.ToCall(ConvForward(dev_ctx, g, image, filter, epilogue));
  }
}

// `bias` stands in for the extra, and may be null.
template <typename Context>
DenseTensor FusedConvTranspose(const Context& dev_ctx, const DenseTensor& x,
                               const DenseTensor& filter, const DenseTensor* bias,
                               const ConvAttrs& attrs, const std::vector<int>& output_padding,
                               const IntArray& output_size) {
  const ConvGeometry g =
      ResolveConvTranspose(x.dims(), filter.dims(), attrs, output_padding, output_size);
  DenseTensor residual;
  Epilogue epilogue = ChannelsFirstEpilogue(dev_ctx, g, &residual);
  epilogue.bias = bias;
  const DenseTensor result = ConvInputGrad(dev_ctx, g, filter, g.format.ToChannelsFirst(x));
  return g.format.ToCall(ApplyEpilogue(dev_ctx, result, epilogue));
}

inline void HonourFusedExtras(Kernel* kernel) {
  kernel->Honours(extra::Bias, extra::ResidualData, extra::fuse_activation, extra::fuse_alpha,
                  extra::fuse_beta);
  HonourPrecisionExtras(kernel);
}

template <typename T, typename Context>
void Conv1dKernel(const Context& dev_ctx, const DenseTensor& input, const DenseTensor& filter,
                  const std::vector<int>& strides, const std::vector<int>& paddings,
                  const std::string& padding_algorithm, const std::vector<int>& dilations,
                  int groups, const std::string& data_format, DenseTensor* out) {
  FusedConv<T>(dev_ctx, input, filter,
               {1, strides, paddings, padding_algorithm, dilations, groups, data_format}, out);
}

template <typename T, typename Context>
void Conv2dKernel(const Context& dev_ctx, const DenseTensor& input, const DenseTensor& filter,
                  const std::vector<int>& strides, const std::vector<int>& paddings,
                  const std::string& padding_algorithm, const std::vector<int>& dilations,
                  int groups, const std::string& data_format, DenseTensor* out) {
  FusedConv<T>(dev_ctx, input, filter,
               {2, strides, paddings, padding_algorithm, dilations, groups, data_format}, out);
}

template <typename T, typename Context>
void DepthwiseConv2dKernel(const Context& dev_ctx, const DenseTensor& input,
                           const DenseTensor& filter, const std::vector<int>& strides,
                           const std::vector<int>& paddings, const std::string& padding_algorithm,
                           int groups, const std::vector<int>& dilations,
                           const std::string& data_format, DenseTensor* out) {
  FusedConv<T>(dev_ctx, input, filter,
               {2, strides, paddings, padding_algorithm, dilations, groups, data_format}, out);
}

template <typename T, typename Context>
void Conv3dKernel(const Context& dev_ctx, const DenseTensor& input, const DenseTensor& filter,
                  const std::vector<int>& strides, const std::vector<int>& paddings,
                  const std::string& padding_algorithm, int groups,
                  const std::vector<int>& dilations, const std::string& data_format,
                  DenseTensor* out) {
  FusedConv<T>(dev_ctx, input, filter,
               {3, strides, paddings, padding_algorithm, dilations, groups, data_format}, out);
}

template <typename T, typename Context>
void Conv2dTransposeKernel(const Context& dev_ctx, const DenseTensor& x, const DenseTensor& filter,
                           const std::vector<int>& strides, const std::vector<int>& paddings,
                           const std::vector<int>& output_padding, const IntArray& output_size,
                           const std::string& padding_algorithm, int groups,
                           const std::vector<int>& dilations, const std::string& data_format,
                           DenseTensor* out) {
  *out =
      FusedConvTranspose(dev_ctx, x, filter, dev_ctx.GetDnnInput(extra::Bias),
                         {2, strides, paddings, padding_algorithm, dilations, groups, data_format},
                         output_padding, output_size);
}

template <typename T, typename Context>
void Conv2dTransposeBiasKernel(const Context& dev_ctx, const DenseTensor& x,
                               const DenseTensor& filter, const DenseTensor& bias,
                               const std::vector<int>& strides, const std::vector<int>& paddings,
                               const std::vector<int>& output_padding, const IntArray& output_size,
                               const std::string& padding_algorithm, int groups,
                               const std::vector<int>& dilations, const std::string& data_format,
                               DenseTensor* out) {
  *out =
      FusedConvTranspose(dev_ctx, x, filter, &bias,
                         {2, strides, paddings, padding_algorithm, dilations, groups, data_format},
                         output_padding, output_size);
}

}  // namespace phi
