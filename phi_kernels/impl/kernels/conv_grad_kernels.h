// The gradients of convolution, for any backend that has the three convolution blocks.
#pragma once

#include "impl/blocks/blocks.h"
#include "phi/ops/conv1d_grad.h"
#include "phi/ops/conv2d_grad.h"
#include "phi/ops/conv2d_grad_grad.h"
#include "phi/ops/conv2d_transpose_grad.h"
#include "phi/ops/conv3d_grad.h"
#include "phi/ops/depthwise_conv2d_grad.h"

namespace phi {

template <typename Context>
void ConvGrad(const Context& dev_ctx, const DenseTensor& input, const DenseTensor& filter,
              const DenseTensor& out_grad, const ConvAttrs& attrs, DenseTensor* input_grad,
              DenseTensor* filter_grad) {
  const ConvGeometry g = ResolveConv(input.dims(), filter.dims(), attrs);
  const bool relu_first = dev_ctx.GetDnnAttr(extra::fuse_relu_before_depthwise_conv);
  const DenseTensor dy = g.format.ToChannelsFirst(out_grad);
  DenseTensor x = g.format.ToChannelsFirst(input);
  if (relu_first) x = Relu(dev_ctx, x);
  if (input_grad) {
    const DenseTensor dx = ConvInputGrad(dev_ctx, g, filter, dy);
    *input_grad = g.format.ToCall(relu_first ? ReluGrad(dev_ctx, x, dx) : dx);
  }
  if (filter_grad) *filter_grad = ConvFilterGrad(dev_ctx, g, x, dy);
}

template <typename T, typename Context>
void Conv1dGradKernel(const Context& dev_ctx, const DenseTensor& input, const DenseTensor& filter,
                      const DenseTensor& out_grad, const std::vector<int>& strides,
                      const std::vector<int>& paddings, const std::string& padding_algorithm,
                      const std::vector<int>& dilations, int groups, const std::string& data_format,
                      DenseTensor* input_grad, DenseTensor* filter_grad) {
  ConvGrad(dev_ctx, input, filter, out_grad,
           {1, strides, paddings, padding_algorithm, dilations, groups, data_format}, input_grad,
           filter_grad);
}

template <typename T, typename Context>
void Conv2dGradKernel(const Context& dev_ctx, const DenseTensor& input, const DenseTensor& filter,
                      const DenseTensor& out_grad, const std::vector<int>& strides,
                      const std::vector<int>& paddings, const std::string& padding_algorithm,
                      const std::vector<int>& dilations, int groups, const std::string& data_format,
                      DenseTensor* input_grad, DenseTensor* filter_grad) {
  ConvGrad(dev_ctx, input, filter, out_grad,
           {2, strides, paddings, padding_algorithm, dilations, groups, data_format}, input_grad,
           filter_grad);
}

// conv2d_grad is bilinear, so each term of its gradient is one more convolution.
template <typename T, typename Context>
void Conv2dDoubleGradKernel(const Context& dev_ctx, const DenseTensor& input,
                            const DenseTensor& filter, const DenseTensor& grad_out,
                            const optional<DenseTensor>& grad_input_grad,
                            const optional<DenseTensor>& grad_filter_grad,
                            const std::vector<int>& strides, const std::vector<int>& paddings,
                            const std::string& padding_algorithm, const std::vector<int>& dilations,
                            int groups, const std::string& data_format, DenseTensor* input_grad,
                            DenseTensor* filter_grad, DenseTensor* grad_out_grad) {
  const ConvGeometry g =
      ResolveConv(input.dims(), filter.dims(),
                  {2, strides, paddings, padding_algorithm, dilations, groups, data_format});
  const DenseTensor dy = g.format.ToChannelsFirst(grad_out);
  const DenseTensor ddx =
      grad_input_grad ? g.format.ToChannelsFirst(*grad_input_grad) : DenseTensor();
  if (input_grad) {
    *input_grad = grad_filter_grad
                      ? g.format.ToCall(ConvInputGrad(dev_ctx, g, *grad_filter_grad, dy))
                      : Full(dev_ctx, input, 0);
  }
  if (filter_grad) {
    *filter_grad = grad_input_grad ? ConvFilterGrad(dev_ctx, g, ddx, dy) : Full(dev_ctx, filter, 0);
  }
  if (grad_out_grad) {
    DenseTensor ddy;
    if (grad_input_grad) ddy = ConvForward(dev_ctx, g, ddx, filter, {});
    if (grad_filter_grad) {
      Epilogue plus_first_term;
      if (grad_input_grad) plus_first_term.residual = &ddy;
      ddy = ConvForward(dev_ctx, g, g.format.ToChannelsFirst(input), *grad_filter_grad,
                        plus_first_term);
    }
    *grad_out_grad = ddy.initialized() ? g.format.ToCall(ddy) : Full(dev_ctx, grad_out, 0);
  }
}

template <typename T, typename Context>
void DepthwiseConv2dGradKernel(const Context& dev_ctx, const DenseTensor& input,
                               const DenseTensor& filter, const DenseTensor& out_grad,
                               const std::vector<int>& strides, const std::vector<int>& paddings,
                               const std::string& padding_algorithm, int groups,
                               const std::vector<int>& dilations, const std::string& data_format,
                               DenseTensor* input_grad, DenseTensor* filter_grad) {
  ConvGrad(dev_ctx, input, filter, out_grad,
           {2, strides, paddings, padding_algorithm, dilations, groups, data_format}, input_grad,
           filter_grad);
}

template <typename T, typename Context>
void Conv3dGradKernel(const Context& dev_ctx, const DenseTensor& input, const DenseTensor& filter,
                      const DenseTensor& out_grad, const std::vector<int>& strides,
                      const std::vector<int>& paddings, const std::string& padding_algorithm,
                      int groups, const std::vector<int>& dilations, const std::string& data_format,
                      DenseTensor* input_grad, DenseTensor* filter_grad) {
  ConvGrad(dev_ctx, input, filter, out_grad,
           {3, strides, paddings, padding_algorithm, dilations, groups, data_format}, input_grad,
           filter_grad);
}

template <typename T, typename Context>
void Conv2dTransposeGradKernel(const Context& dev_ctx, const DenseTensor& x,
                               const DenseTensor& filter, const DenseTensor& out_grad,
                               const std::vector<int>& strides, const std::vector<int>& paddings,
                               const std::vector<int>& output_padding, const IntArray& output_size,
                               const std::string& padding_algorithm, int groups,
                               const std::vector<int>& dilations, const std::string& data_format,
                               DenseTensor* x_grad, DenseTensor* filter_grad) {
  const ConvGeometry g = ResolveConvTranspose(
      x.dims(), filter.dims(),
      {2, strides, paddings, padding_algorithm, dilations, groups, data_format}, output_padding,
      output_size);
  const DenseTensor dy = g.format.ToChannelsFirst(out_grad);
  if (x_grad) *x_grad = g.format.ToCall(ConvForward(dev_ctx, g, dy, filter, {}));
  if (filter_grad) *filter_grad = ConvFilterGrad(dev_ctx, g, dy, g.format.ToChannelsFirst(x));
}

}  // namespace phi
