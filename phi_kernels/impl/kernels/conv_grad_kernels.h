// The gradients of convolution, for any backend that has the three convolution blocks.
#pragma once

#include "impl/blocks/blocks.h"
#include "impl/kernels/kernel_family.h"
#include "phi/ops/conv1d_grad.h"
#include "phi/ops/conv2d_grad.h"
#include "phi/ops/conv2d_grad_grad.h"
#include "phi/ops/conv2d_transpose_grad.h"
#include "phi/ops/conv3d_grad.h"
#include "phi/ops/depthwise_conv2d_grad.h"

namespace phi {

template <typename C>
struct ConvGradFamily {
  using Context = C;

  template <typename T>
  static void Run(const Context& dev_ctx, const auto& args, DenseTensor* const* outputs) {
    DenseTensor *const input_grad = outputs[0], *const filter_grad = outputs[1];
    const ConvGeometry g = ConvGeometryOf(args);
    const bool relu_first = dev_ctx.GetDnnAttr(extra::fuse_relu_before_depthwise_conv);
    const DenseTensor dy = g.format.ToChannelsFirst(args.out_grad);
    DenseTensor x = g.format.ToChannelsFirst(args.input);
    if (relu_first) x = Relu(dev_ctx, x);
    if (input_grad) {
      const DenseTensor dx = ConvInputGrad(dev_ctx, g, args.filter, dy);
      *input_grad = g.format.ToCall(relu_first ? ReluGrad(dev_ctx, x, dx) : dx);
    }
    if (filter_grad) *filter_grad = ConvFilterGrad(dev_ctx, g, x, dy);
  }
};

// conv2d_grad is bilinear, so each term of its gradient is one more convolution.
template <typename C>
struct ConvDoubleGradFamily {
  using Context = C;

  template <typename T>
  static void Run(const Context& dev_ctx, const auto& args, DenseTensor* const* outputs) {
    DenseTensor *const input_grad = outputs[0], *const filter_grad = outputs[1];
    DenseTensor* const grad_out_grad = outputs[2];
    const ConvGeometry g = ConvGeometryOf(args);
    const DenseTensor dy = g.format.ToChannelsFirst(args.grad_out);
    optional<DenseTensor> ddx;
    if (args.grad_input_grad) ddx = g.format.ToChannelsFirst(*args.grad_input_grad);
    const optional<DenseTensor>& ddw = args.grad_filter_grad;
    if (input_grad) {
      *input_grad =
          ddw ? g.format.ToCall(ConvInputGrad(dev_ctx, g, *ddw, dy)) : Full(dev_ctx, args.input, 0);
    }
    if (filter_grad) {
      *filter_grad = ddx ? ConvFilterGrad(dev_ctx, g, *ddx, dy) : Full(dev_ctx, args.filter, 0);
    }
    if (!grad_out_grad) return;
    DenseTensor ddy;
    if (ddx) ddy = ConvForward(dev_ctx, g, *ddx, args.filter, {});
    if (ddw) {
      Epilogue plus_first_term;
      if (ddx) plus_first_term.residual = &ddy;
      ddy = ConvForward(dev_ctx, g, g.format.ToChannelsFirst(args.input), *ddw, plus_first_term);
    }
    *grad_out_grad = ddy.initialized() ? g.format.ToCall(ddy) : Full(dev_ctx, args.grad_out, 0);
  }
};

template <typename C>
struct ConvTransposeGradFamily {
  using Context = C;

  template <typename T>
  static void Run(const Context& dev_ctx, const auto& args, DenseTensor* const* outputs) {
    DenseTensor *const x_grad = outputs[0], *const filter_grad = outputs[1];
    const ConvGeometry g = ConvGeometryOf(args);
    const DenseTensor dy = g.format.ToChannelsFirst(args.out_grad);
    if (x_grad) *x_grad = g.format.ToCall(ConvForward(dev_ctx, g, dy, args.filter, {}));
    if (filter_grad) {
      *filter_grad = ConvFilterGrad(dev_ctx, g, dy, g.format.ToChannelsFirst(args.x));
    }
  }
};

template <typename Context, typename... Floats>
void RegisterConvGradKernels(Module& module, DataLayout layout, void (*describe)(Kernel*)) {
  const auto depthwise = [=](Kernel* kernel) {
    describe(kernel);
    kernel->Honours(extra::fuse_relu_before_depthwise_conv);
  };
  RegisterFamily<ConvGradFamily<Context>, Floats...>(module, layout, describe, ops::conv1d_grad{},
                                                     ops::conv2d_grad{}, ops::conv3d_grad{});
  RegisterFamily<ConvGradFamily<Context>, Floats...>(module, layout, depthwise,
                                                     ops::depthwise_conv2d_grad{});
  RegisterFamily<ConvDoubleGradFamily<Context>, Floats...>(module, layout, describe,
                                                           ops::conv2d_double_grad{});
  RegisterFamily<ConvTransposeGradFamily<Context>, Floats...>(module, layout, describe,
                                                              ops::conv2d_transpose_grad{});
}

}  // namespace phi
