// The convolution kernels, for any backend that has the three convolution blocks.
#pragma once

#include "impl/blocks/blocks.h"
#include "impl/kernels/kernel_family.h"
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

template <typename C, auto kForward = ConvForward<C>>
struct ConvFamily {
  using Context = C;

  template <typename T>
  static void Run(const Context& dev_ctx, const auto& args, DenseTensor* const* outputs) {
    const ConvGeometry g = ConvGeometryOf(args);
    const DenseTensor& filter = args.filter;
    DenseTensor* const out = outputs[0];
    DenseTensor image = g.format.ToChannelsFirst(args.input), residual;
    const Epilogue epilogue = ChannelsFirstEpilogue(dev_ctx, g, &residual);
    if constexpr (std::is_integral_v<T>) {
      *out = g.format.ToCall(QuantizedConv(dev_ctx, g, image, filter, epilogue, out->dtype()));
    } else {
      if (dev_ctx.GetDnnAttr(extra::fuse_relu_before_depthwise_conv)) image = Relu(dev_ctx, image);
      *out = g.format.ToCall(kForward(dev_ctx, g, image, filter, epilogue));
    }
  }
};

// A backend whose sums would be rounded to 16 bits ahead of the epilogue specialises this.
template <typename Context, auto kInputGrad = ConvInputGrad<Context>>
DenseTensor ConvTransposed(const Context& dev_ctx, const ConvGeometry& g, const DenseTensor& x,
                           const DenseTensor& filter, const Epilogue& epilogue) {
  return ApplyEpilogue(dev_ctx, kInputGrad(dev_ctx, g, filter, x), epilogue);
}

template <typename C, auto kInputGrad = ConvInputGrad<C>>
struct ConvTransposeFamily {
  using Context = C;

  template <typename T>
  static void Run(const Context& dev_ctx, const auto& args, DenseTensor* const* outputs) {
    const ConvGeometry g = ConvGeometryOf(args);
    DenseTensor residual;
    Epilogue epilogue = ChannelsFirstEpilogue(dev_ctx, g, &residual);
    if constexpr (requires { args.bias; }) epilogue.bias = &args.bias;
    const DenseTensor x = g.format.ToChannelsFirst(args.x);
    *outputs[0] =
        g.format.ToCall(ConvTransposed<C, kInputGrad>(dev_ctx, g, x, args.filter, epilogue));
  }
};

inline void HonourFusedExtras(Kernel* kernel) {
  kernel->Honours(extra::Bias, extra::ResidualData, extra::fuse_activation, extra::fuse_alpha,
                  extra::fuse_beta);
  HonourPrecisionExtras(kernel);
}

template <typename Context, typename... Floats>
void RegisterConvKernels(Module& module, DataLayout layout, void (*describe)(Kernel*)) {
  const auto fused = [=](Kernel* kernel) { HonourFusedExtras(kernel), describe(kernel); };
  const auto depthwise = [=](Kernel* kernel) {
    fused(kernel);
    kernel->Honours(extra::fuse_relu_before_depthwise_conv);
  };
  RegisterFamily<ConvFamily<Context>, Floats...>(module, layout, fused, ops::conv1d{},
                                                 ops::conv2d{}, ops::conv3d{});
  RegisterFamily<ConvFamily<Context>, Floats...>(module, layout, depthwise,
                                                 ops::depthwise_conv2d{});
  RegisterFamily<ConvTransposeFamily<Context>, Floats...>(module, layout, fused,
                                                          ops::conv2d_transpose{});
}

// Those, and what only the host backends have.
template <typename Context, typename... Floats>
void RegisterHostConvKernels(Module& module, DataLayout layout) {
  RegisterConvKernels<Context, Floats...>(module, layout, KeepDefaults);
  RegisterFamily<ConvTransposeFamily<Context>, Floats...>(module, layout, HonourFusedExtras,
                                                          ops::conv2d_transpose_bias{});
  RegisterFamily<ConvFamily<Context>, int8_t, uint8_t>(module, layout, HonourFusedExtras,
                                                       ops::conv2d{}, ops::depthwise_conv2d{});
}

}  // namespace phi
