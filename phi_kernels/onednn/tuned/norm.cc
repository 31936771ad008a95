// By hand: oneDNN's layer normalisation adds up in float32, and 3.2 has no group normalisation.

#include "impl/host/simd.h"
#include "impl/kernels/lrn_kernels.h"
#include "impl/kernels/norm_kernels.h"
#include "onednn/backend.h"
#include "onednn/tuned/norm_channels_last.h"

namespace phi {

template <>
DDim NormOrder(const OneDNNContext&, const NormGeometry& g, const DenseTensor& x) {
  const bool stays = g.pixels > 1 && !x.is_contiguous() && x.IsDenseIn(ChannelsLastOrder(x.rank()));
  return stays ? ChannelsLastOrder(x.rank()) : DDim::Axes(x.rank());
}

template <>
DenseTensor NormalizeRows(const OneDNNContext& dev_ctx, const NormGeometry& g, const DenseTensor& x,
                          const DenseTensor& scale, const DenseTensor& bias, double epsilon,
                          DenseTensor* mean, DenseTensor* variance) {
  if (!x.is_contiguous()) {
    return onednn::NormalizeChannelsLast(dev_ctx, g, x, scale, bias, epsilon, mean, variance);
  }
  DenseTensor result = dev_ctx.Empty(x);
  const simd::Norm norm = onednn::NormOf(g, x, scale, epsilon);
  const simd::NormResults results = {result.data<float>(), mean->data<float>(),
                                     variance->data<float>()};
  const float* biases = bias.data<float>();
  ParallelFor(g.rows(), g.length() * 2, [&](int64_t begin, int64_t end) {
    simd::BestLoops().norm->rows(norm, {begin, end}, biases, results);
  });
  return result;
}

template <>
void AddAndNormalizeRows(const OneDNNContext&, const NormGeometry& g, const DenseTensor& x,
                         const DenseTensor& residual, const DenseTensor& scale,
                         const DenseTensor& bias, double epsilon, DenseTensor out,
                         DenseTensor total) {
  const simd::Norm norm = onednn::NormOf(g, x, scale, epsilon);
  ParallelFor(g.rows(), g.length() * 2, [&](int64_t begin, int64_t end) {
    simd::BestLoops().norm->added_rows(norm, {begin, end}, residual.data<float>(),
                                       bias.data<float>(), out.data<float>(), total.data<float>());
  });
}

template <>
NormalizeGradients NormalizeRowsGrad(const OneDNNContext& dev_ctx, const NormGeometry& g,
                                     const DenseTensor& x, const DenseTensor& scale,
                                     const DenseTensor& out_grad, double epsilon) {
  if (!x.is_contiguous()) {
    return onednn::NormalizeChannelsLastGrad(dev_ctx, g, x, scale, out_grad, epsilon);
  }
  // Each share of the samples adds up its own gradients of scale and bias.
  const int64_t channels = scale.numel();
  const int64_t shares = std::min<int64_t>(g.samples, NumThreads());
  DenseTensor partial = dev_ctx.Empty({DataType::FLOAT64, {shares, 2, channels}});
  double* partials = partial.data<double>();
  std::fill_n(partials, partial.numel(), 0.0);
  const MetaTensor flat(x.dtype(), {channels});
  NormalizeGradients gradients{dev_ctx.Empty(x), dev_ctx.Empty(flat), dev_ctx.Empty(flat)};
  const simd::Norm norm = onednn::NormOf(g, x, scale, epsilon);
  const float* dy = out_grad.data<float>();
  float* dx = gradients.x.data<float>();
  ParallelFor(shares, x.numel() / shares * 4, [&](int64_t begin, int64_t end) {
    for (int64_t share = begin; share < end; ++share) {
      const simd::Range rows = {g.rows() * share / shares, g.rows() * (share + 1) / shares};
      simd::BestLoops().norm->rows_grad(norm, rows, dy, dx, partials + share * 2 * channels);
    }
  });
  for (int64_t share = 1; share < shares; ++share) {
    for (int64_t i = 0; i < 2 * channels; ++i) partials[i] += partials[share * 2 * channels + i];
  }
  std::copy_n(partials, channels, gradients.scale.data<float>());
  std::copy_n(partials + channels, channels, gradients.bias.data<float>());
  return gradients;
}

}  // namespace phi

PD_REGISTER_KERNEL(layer_norm, OneDNN, ONEDNN, phi::LayerNormKernel, float) {
  kernel->SetName("loop");
}
PD_REGISTER_KERNEL(layer_norm_grad, OneDNN, ONEDNN, phi::LayerNormGradKernel, float) {
  kernel->SetName("loop");
}
PD_REGISTER_KERNEL(add_norm, OneDNN, ALL_LAYOUT, phi::AddNormKernel, float) {
  kernel->SetName("loop");
}
PD_REGISTER_KERNEL(rms_norm, OneDNN, ONEDNN, phi::RmsNormKernel, float) { kernel->SetName("loop"); }
PD_REGISTER_KERNEL(rms_norm_grad, OneDNN, ONEDNN, phi::RmsNormGradKernel, float) {
  kernel->SetName("loop");
}
PD_REGISTER_KERNEL(instance_norm, OneDNN, ONEDNN, phi::InstanceNormKernel, float) {
  kernel->SetName("loop");
}
PD_REGISTER_KERNEL(instance_norm_grad, OneDNN, ONEDNN, phi::InstanceNormGradKernel, float) {
  kernel->SetName("loop");
}
PD_REGISTER_KERNEL(group_norm, OneDNN, ONEDNN, phi::GroupNormKernel, float) {
  kernel->SetName("loop");
}
PD_REGISTER_KERNEL(group_norm_grad, OneDNN, ONEDNN, phi::GroupNormGradKernel, float) {
  kernel->SetName("loop");
}
PD_REGISTER_KERNEL(lrn, OneDNN, ONEDNN, phi::LrnKernel, float) { kernel->SetName("loop"); }
PD_REGISTER_KERNEL(lrn_grad, OneDNN, ONEDNN, phi::LrnGradKernel, float) { kernel->SetName("loop"); }
