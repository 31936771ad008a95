// The operators of quantized models, for a host backend that has the blocks of integer products.
#pragma once

#include "impl/host/affine_quantization.h"
#include "impl/host/conversions.h"
#include "impl/host/pool_by_pixels.h"
#include "impl/kernels/kernel_family.h"
#include "impl/kernels/matmul_kernels.h"
#include "phi/ops/dequantize_affine.h"
#include "phi/ops/dynamic_quantize.h"
#include "phi/ops/quantize_affine.h"
#include "phi/ops/quantized_add.h"
#include "phi/ops/quantized_conv.h"
#include "phi/ops/quantized_matmul.h"
#include "phi/ops/quantized_pool2d.h"

namespace phi {

inline double OnlyValue(const DenseTensor& parameter) {
  double value;
  LoadDoubles(parameter, 0, 1, &value);
  return value;
}

inline double OnlyValue(const optional<DenseTensor>& parameter, double absent) {
  return parameter ? OnlyValue(*parameter) : absent;
}

// That of a result, whose zero point says its dtype.
inline Grid GridOf(const DenseTensor& scale, const DenseTensor& zero_point) {
  return {zero_point.dtype(), OnlyValue(scale), 1, OnlyValue(zero_point)};
}

inline Grid GridOf(const DenseTensor& x, const DenseTensor& scale,
                   const optional<DenseTensor>& zero_point) {
  return {x.dtype(), OnlyValue(scale), 1, OnlyValue(zero_point, 0)};
}

template <typename C>
struct QuantizedKernels {
  using Context = C;

  template <typename T>
  static void Run(const Context& dev_ctx, const auto& args, DenseTensor* const* outputs) {
    *outputs[0] = Compute(dev_ctx, args, outputs);
  }

 private:
  static DenseTensor Compute(const Context& dev_ctx, const ops::quantize_affine::Args& args,
                             DenseTensor* const*) {
    return QuantizedAffine(dev_ctx, args.x, args.scale, args.zero_point, args.axis);
  }

  static DenseTensor Compute(const Context& dev_ctx, const ops::dequantize_affine::Args& args,
                             DenseTensor* const*) {
    const DenseTensor* zero_point = args.zero_point ? &*args.zero_point : nullptr;
    return DequantizedAffine(dev_ctx, args.x, args.scale, zero_point, args.axis);
  }

  static DenseTensor Compute(const Context& dev_ctx, const ops::dynamic_quantize::Args& args,
                             DenseTensor* const* outputs) {
    return QuantizedDynamically(dev_ctx, args.x, dev_ctx.template Alloc<float>(outputs[1]),
                                dev_ctx.template Alloc<uint8_t>(outputs[2]));
  }

  static DenseTensor Compute(const Context& dev_ctx, const ops::quantized_matmul::Args& args,
                             DenseTensor* const* outputs) {
    const MatmulOperands matrices(args.x, args.weight, false, false);
    const int64_t columns = matrices.b.dims()[matrices.b.rank() - 1];
    Rescaling rescaling = RescalingOf(dev_ctx, args, outputs[0]->dtype(), columns);
    if (args.residual) rescaling.residual = RowMajor(dev_ctx, *args.residual);
    const IntegerOperands operands = OperandsOf(dev_ctx, args, matrices.a, matrices.b, columns);
    return IntegerMatMul(dev_ctx, operands, rescaling).Reshaped(outputs[0]->dims());
  }

  static DenseTensor Compute(const Context& dev_ctx, const ops::quantized_conv::Args& args,
                             DenseTensor* const* outputs) {
    const ConvGeometry g =
        ResolveConv(args.x.dims(), args.weight.dims(),
                    {args.weight.rank() - 2, args.strides, args.paddings, args.padding_algorithm,
                     args.dilations, args.groups, args.data_format});
    Rescaling rescaling = RescalingOf(dev_ctx, args, outputs[0]->dtype(), g.output[1]);
    if (args.residual) {
      rescaling.residual = InOrder(dev_ctx, g.format.ToChannelsFirst(*args.residual),
                                   ChannelsLastOrder(args.x.rank()));
    }
    const IntegerOperands operands =
        OperandsOf(dev_ctx, args, g.format.ToChannelsFirst(args.x), args.weight, g.output[1]);
    return g.format.ToCall(IntegerConv(dev_ctx, g, operands, rescaling));
  }

  static DenseTensor Compute(const Context& dev_ctx, const ops::quantized_add::Args& args,
                             DenseTensor* const* outputs) {
    const DenseTensor x = args.x.is_dense() ? args.x : dev_ctx.ToRowMajor(args.x);
    const Grid from = GridOf(x, args.x_scale, args.x_zero_point);
    Rescaling rescaling(outputs[0]->dtype(), kUniformChannels);
    // float64 holds both terms of (x - zero) * scale exactly.
    std::ranges::fill(rescaling.multipliers, from.step());
    std::ranges::fill(rescaling.biases, from.Real(0));
    if (args.y) {
      rescaling.residual = InOrder(dev_ctx, *args.y, x.AxisOrder());
      rescaling.residual_grid = GridOf(*args.y, *args.y_scale, args.y_zero_point);
    }
    rescaling.activation = ResolveEpilogue(dev_ctx.extras()).activation;
    rescaling.grid = GridOf(args.out_scale, args.out_zero_point);
    return RescaledIntegers(dev_ctx, x, rescaling);
  }

  static DenseTensor Compute(const Context& dev_ctx, const ops::quantized_pool2d::Args& args,
                             DenseTensor* const*) {
    const PoolGeometry g =
        ResolvePool(args.x.dims(), {2,
                                    {args.kernel_size.begin(), args.kernel_size.end()},
                                    args.strides,
                                    args.paddings,
                                    args.ceil_mode,
                                    args.exclusive,
                                    args.data_format,
                                    "avg",
                                    args.global_pooling,
                                    args.adaptive,
                                    args.padding_algorithm});
    const DenseTensor x = InOrder(dev_ctx, g.format.ToChannelsFirst(args.x), ChannelsLastOrder(4));
    const Regridding grids{GridOf(x, args.x_scale, args.x_zero_point),
                           GridOf(args.out_scale, args.out_zero_point)};
    return g.format.ToCall(PoolByPixels(dev_ctx, g, x, &grids));
  }

  static IntegerOperands OperandsOf(const Context& dev_ctx, const auto& args, const DenseTensor& x,
                                    const DenseTensor& weights, int64_t channels) {
    IntegerOperands operands{x, weights, static_cast<int>(OnlyValue(args.x_zero_point, 0))};
    if (const auto& given = args.weight_zero_point) {
      const std::vector<double> zeros = Spread(dev_ctx, *given, given->numel());
      if (std::ranges::count(zeros, 0.0) == std::ssize(zeros)) return operands;
      operands.weight_zeros.assign(zeros.begin(), zeros.end());
      operands.weight_zeros.resize(channels, operands.weight_zeros[0]);
    }
    return operands;
  }

  // All but the residual, which has to lie as the result does.
  static Rescaling RescalingOf(const Context& dev_ctx, const auto& args, DataType dtype,
                               int64_t channels) {
    Rescaling rescaling(dtype, channels);
    if (!args.weight_scale) return rescaling;
    const double x_scale = OnlyValue(args.x_scale, 1);
    rescaling.multipliers = Spread(dev_ctx, *args.weight_scale, channels);
    for (double& multiplier : rescaling.multipliers) multiplier *= x_scale;
    if (args.bias) rescaling.SetBiases(dev_ctx, *args.bias);
    if (args.product_scale) {
      rescaling.product = GridOf(*args.product_scale, *args.product_zero_point);
    }
    if (args.residual) {
      rescaling.residual_grid =
          GridOf(*args.residual, *args.residual_scale, args.residual_zero_point);
    }
    rescaling.activation = ResolveEpilogue(dev_ctx.extras()).activation;
    if (args.out_scale) rescaling.grid = GridOf(*args.out_scale, *args.out_zero_point);
    rescaling.allows_float32 = true;
    return rescaling;
  }
};

template <typename Context>
void RegisterQuantizedKernels(Module& module, DataLayout layout) {
  using Family = QuantizedKernels<Context>;
  const auto activates = [](Kernel* kernel) {
    kernel->Honours(extra::fuse_activation, extra::fuse_alpha, extra::fuse_beta);
  };
  RegisterFamily<Family, float>(module, layout, KeepDefaults, ops::quantize_affine{},
                                ops::dynamic_quantize{});
  RegisterFamily<Family, int8_t, uint8_t>(module, layout, KeepDefaults, ops::dequantize_affine{},
                                          ops::quantized_pool2d{});
  RegisterFamily<Family, int8_t, uint8_t>(module, layout, activates, ops::quantized_matmul{},
                                          ops::quantized_conv{}, ops::quantized_add{});
}

}  // namespace phi
