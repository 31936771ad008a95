// The fused products, for host backends that have the convolution and matmul blocks.
#pragma once

#include "impl/kernels/conv_kernels.h"
#include "impl/kernels/matmul_variants.h"
#include "impl/kernels/scaled.h"
#include "phi/core/strided.h"
#include "phi/infermeta/fused.h"
#include "phi/ops/fc.h"
#include "phi/ops/fused_conv2d.h"
#include "phi/ops/fused_conv3d.h"
#include "phi/ops/fused_matmul.h"

namespace phi {

inline void HonourActivationAndPrecision(Kernel* kernel) {
  kernel->Honours(extra::fuse_activation, extra::fuse_alpha, extra::fuse_beta);
  HonourPrecisionExtras(kernel);
}

// As RowMajor, for a view that may have gaps or repeats.
inline DenseTensor Gathered(const DeviceContext& dev_ctx, const DenseTensor& view) {
  return view.is_contiguous() ? view : dev_ctx.ToRowMajor(view);
}

// The epilogue of alpha * a @ b, in the kernel's precision. The residual is row-major.
template <typename T, typename Context>
DenseTensor FusedProduct(const Context& dev_ctx, const DenseTensor& a, const DenseTensor& b,
                         double alpha, const Epilogue& epilogue, DataType dtype) {
  if constexpr (std::is_integral_v<T>) {
    return QuantizedMatMul(dev_ctx, a, b, dtype, alpha, epilogue);
  } else {
    return FusedMatMul(dev_ctx, Scaled(dev_ctx, a, alpha), b, epilogue);
  }
}

template <typename T, typename Context>
void FcKernel(const Context& dev_ctx, const DenseTensor& input, const DenseTensor& w,
              const optional<DenseTensor>& bias, int in_num_col_dims,
              const std::string& activation_type, bool padding_weights, DenseTensor* out) {
  const DDim used{w.dims()[0] - kFcPadding, w.dims()[1] - kFcPadding};
  const DenseTensor weights = padding_weights ? Gathered(dev_ctx, w.View(used, w.strides())) : w;
  const DenseTensor flat =
      bias ? Gathered(dev_ctx, *bias).Reshaped({bias->numel()}) : DenseTensor();
  const Epilogue epilogue{bias ? &flat : nullptr, nullptr,
                          ResolveFcActivation(dev_ctx.extras(), activation_type)};
  *out = FusedProduct<T>(dev_ctx, FlattenedToMatrix(dev_ctx, input, in_num_col_dims), weights, 1,
                         epilogue, out->dtype())
             .Reshaped(out->dims());
}

template <typename T, typename Context>
void FusedMatmulKernel(const Context& dev_ctx, const DenseTensor& x, const DenseTensor& y,
                       const optional<DenseTensor>& residual_data, bool trans_x, bool trans_y,
                       double matmul_alpha, double fused_output_scale,
                       const std::vector<int>& fused_reshape_x,
                       const std::vector<int>& fused_transpose_x,
                       const std::vector<int>& fused_reshape_y,
                       const std::vector<int>& fused_transpose_y,
                       const std::vector<int>& /*fused_reshape_out*/,
                       const std::vector<int>& fused_transpose_out, DenseTensor* out) {
  const auto operand = [&](DenseTensor given, auto& shape, auto& perm) {
    const DDim dims = ResolveFusedReshape(given.dims(), shape);
    if (dims != given.dims()) given = RowMajor(dev_ctx, given).Reshaped(dims);
    return given.Permuted(ResolveFusedTranspose(dims.size(), perm));
  };
  const DenseTensor left = operand(x, fused_reshape_x, fused_transpose_x);
  const DenseTensor right = operand(y, fused_reshape_y, fused_transpose_y);
  const MatmulOperands operands(left, right, trans_x, trans_y);

  // The shape that matmul gives, without the axes that stand in for those of a 1-d operand.
  const auto batch = [](const DenseTensor& t) {
    return t.dims().Slice(0, std::max(t.rank() - 2, 0));
  };
  DDim dims = *Broadcast(batch(left), batch(right));
  if (left.rank() > 1) dims.push_back(left.dims()[left.rank() - (trans_x ? 1 : 2)]);
  if (right.rank() > 1) dims.push_back(right.dims()[right.rank() - (trans_y ? 2 : 1)]);

  Epilogue epilogue = ResolveEpilogue(dev_ctx.extras());
  DenseTensor residual;
  if (residual_data) {
    residual = Gathered(dev_ctx, residual_data->BroadcastTo(dims))
                   .Reshaped(ProductDims(operands.a.dims(), operands.b.dims()));
    epilogue.residual = &residual;
  }
  const DenseTensor result =
      FusedProduct<T>(dev_ctx, operands.a, operands.b, matmul_alpha, epilogue, out->dtype());
  const DenseTensor scaled = Gathered(dev_ctx, Scaled(dev_ctx, result, fused_output_scale));
  const DDim perm = ResolveFusedTranspose(dims.size(), fused_transpose_out);
  *out = Gathered(dev_ctx, scaled.Reshaped(dims).Permuted(perm)).Reshaped(out->dims());
}

// The plain convolution, with two inputs turned into its extras.
template <typename Plain>
struct FusedConvFamily {
  using Context = typename Plain::Context;

  template <typename T>
  static void Run(const Context& dev_ctx, const auto& args, DenseTensor* const* outputs) {
    CallOptions options = dev_ctx.options();
    if (args.bias) options.extras.Set(extra::Bias, *args.bias);
    if (args.residual_param) options.extras.Set(extra::ResidualData, *args.residual_param);
    const DeviceContext::CallScope scope(Context::ForThisThread(), options);
    Plain::template Run<T>(dev_ctx, args, outputs);
  }
};

template <typename Context, typename... Floats>
void RegisterFusedConvKernels(Module& module, DataLayout layout) {
  using Family = FusedConvFamily<ConvFamily<Context>>;
  RegisterFamily<Family, Floats..., int8_t, uint8_t>(module, layout, HonourActivationAndPrecision,
                                                     ops::fused_conv2d{});
  RegisterFamily<Family, Floats...>(module, layout, HonourActivationAndPrecision,
                                    ops::fused_conv3d{});
}

}  // namespace phi
