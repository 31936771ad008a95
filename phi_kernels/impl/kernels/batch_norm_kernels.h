// The batch_norm kernels, for host backends that have the Normalize blocks.
#pragma once

#include <cmath>

#include "impl/blocks/blocks.h"
#include "phi/infermeta/batch_norm_geometry.h"
#include "phi/ops/batch_norm.h"
#include "phi/ops/batch_norm_grad.h"

namespace phi {

template <typename T, typename Context>
void BatchNormKernel(const Context& dev_ctx, const DenseTensor& x, const DenseTensor& mean,
                     const DenseTensor& variance, const optional<DenseTensor>& scale,
                     const optional<DenseTensor>& bias, bool is_test, double momentum,
                     double epsilon, const std::string& data_format, bool use_global_stats,
                     bool trainable_statistics, DenseTensor* out, DenseTensor* mean_out,
                     DenseTensor* variance_out, DenseTensor* saved_mean,
                     DenseTensor* saved_variance, DenseTensor* reserve_space) {
  // An empty batch has no statistics, and leaves the running ones as they are.
  const bool measure =
      x.numel() > 0 && !UsesGlobalStats(is_test, use_global_stats, trainable_statistics);
  BatchStatistics used{mean, variance};
  if (x.numel() > 0) {
    const ChannelFormat format = BatchNormFormat(data_format);
    *out = format.ToCall(Normalize(dev_ctx, format.ToChannelsFirst(x),
                                   scale ? *scale : Full(dev_ctx, mean, 1),
                                   bias ? *bias : Full(dev_ctx, mean, 0), epsilon, measure, &used));
  } else {
    dev_ctx.template Alloc<T>(out);
  }

  const auto update = [&](const DenseTensor& running, const DenseTensor& batch, DenseTensor* next) {
    const T *old = running.data<T>(), *measured = batch.data<T>();
    T* updated = dev_ctx.template Alloc<T>(next);
    for (int64_t c = 0; c < running.numel(); ++c) {
      updated[c] = measure ? old[c] * momentum + measured[c] * (1 - momentum) : old[c];
    }
  };
  update(mean, used.mean, mean_out);
  update(variance, used.variance, variance_out);
  std::copy_n(used.mean.data<T>(), mean.numel(), dev_ctx.template Alloc<T>(saved_mean));
  std::transform(used.variance.data<T>(), used.variance.data<T>() + mean.numel(),
                 dev_ctx.template Alloc<T>(saved_variance),
                 [&](T value) { return static_cast<T>(1 / std::sqrt(value + epsilon)); });
  dev_ctx.template Alloc<T>(reserve_space);
}

template <typename T, typename Context>
void BatchNormGradKernel(const Context& dev_ctx, const DenseTensor& x,
                         const optional<DenseTensor>& scale, const optional<DenseTensor>& /*bias*/,
                         const optional<DenseTensor>& /*mean_out*/,
                         const optional<DenseTensor>& /*variance_out*/,
                         const DenseTensor& saved_mean, const DenseTensor& saved_variance,
                         const optional<DenseTensor>& /*reserve_space*/,
                         const DenseTensor& out_grad, double /*momentum*/, double /*epsilon*/,
                         const std::string& data_format, bool is_test, bool use_global_stats,
                         bool trainable_statistics, DenseTensor* x_grad, DenseTensor* scale_grad,
                         DenseTensor* bias_grad) {
  const ChannelFormat format = BatchNormFormat(data_format);
  const DenseTensor image = format.ToChannelsFirst(x);
  const NormalizeGradients gradients =
      x.numel() == 0
          ? NormalizeGradients{dev_ctx.Empty(image), Full(dev_ctx, saved_mean, 0),
                               Full(dev_ctx, saved_mean, 0)}
          : NormalizeGrad(dev_ctx, image, scale ? *scale : Full(dev_ctx, saved_mean, 1), saved_mean,
                          saved_variance, format.ToChannelsFirst(out_grad),
                          !UsesGlobalStats(is_test, use_global_stats, trainable_statistics));
  if (x_grad) *x_grad = format.ToCall(gradients.x);
  if (scale_grad) *scale_grad = gradients.scale;
  if (bias_grad) *bias_grad = gradients.bias;
}

}  // namespace phi
