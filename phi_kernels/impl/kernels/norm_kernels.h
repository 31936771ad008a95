// The layer, RMS, instance and group norms, for host backends that have these four blocks.
#pragma once

#include <cmath>

#include "impl/blocks/blocks.h"
#include "phi/infermeta/norm_geometry.h"
#include "phi/ops/add_norm.h"
#include "phi/ops/group_norm.h"
#include "phi/ops/group_norm_grad.h"
#include "phi/ops/instance_norm.h"
#include "phi/ops/instance_norm_grad.h"
#include "phi/ops/layer_norm.h"
#include "phi/ops/layer_norm_grad.h"
#include "phi/ops/rms_norm.h"
#include "phi/ops/rms_norm_grad.h"

namespace phi {

// Row-major, unless the backend takes channels-last images as they are.
template <typename Context>
DDim NormOrder(const Context& dev_ctx, const NormGeometry& g, const DenseTensor& x);

// x and the result are in NormOrder. `scale` and `bias` hold one value for each channel; `mean` and
// `variance` come with memory for one value for each row, in the dtype of x.
template <typename Context>
DenseTensor NormalizeRows(const Context& dev_ctx, const NormGeometry& g, const DenseTensor& x,
                          const DenseTensor& scale, const DenseTensor& bias, double epsilon,
                          DenseTensor* mean, DenseTensor* variance);

// As NormalizeRows of x + residual, which goes to `total`. All are row-major, and have memory.
template <typename Context>
void AddAndNormalizeRows(const Context& dev_ctx, const NormGeometry& g, const DenseTensor& x,
                         const DenseTensor& residual, const DenseTensor& scale,
                         const DenseTensor& bias, double epsilon, DenseTensor out,
                         DenseTensor total);

// x, out_grad and the gradient of x are in NormOrder. The gradients of scale and bias are flat.
template <typename Context>
NormalizeGradients NormalizeRowsGrad(const Context& dev_ctx, const NormGeometry& g,
                                     const DenseTensor& x, const DenseTensor& scale,
                                     const DenseTensor& out_grad, double epsilon);

template <typename T, typename Context>
DenseTensor PerChannel(const Context& dev_ctx, const NormGeometry& g,
                       const optional<DenseTensor>& given, double otherwise) {
  if (given) return RowMajor(dev_ctx, *given);
  return Full(dev_ctx, {kDataTypeOf<T>, {g.groups * g.channels}}, otherwise);
}

template <typename T, typename Context>
void Norm(const Context& dev_ctx, const NormGeometry& g, const DenseTensor& x,
          const optional<DenseTensor>& scale, const optional<DenseTensor>& bias, double epsilon,
          DenseTensor* out, DenseTensor* mean, DenseTensor* variance) {
  dev_ctx.template Alloc<T>(mean);
  dev_ctx.template Alloc<T>(variance);
  const DenseTensor image = g.format.ToChannelsFirst(x);
  // An absent bias is -0, the one number that changes nothing when it is added.
  *out = g.format.ToCall(
      NormalizeRows(dev_ctx, g, InOrder(dev_ctx, image, NormOrder(dev_ctx, g, image)),
                    PerChannel<T>(dev_ctx, g, scale, 1), PerChannel<T>(dev_ctx, g, bias, -0.0),
                    epsilon, mean, variance));
}

template <typename T>
void ToInverseDeviation(DenseTensor& variance, double epsilon) {
  T* values = variance.data<T>();
  for (int64_t i = 0; i < variance.numel(); ++i) values[i] = 1 / std::sqrt(values[i] + epsilon);
}

// The saved statistics are not used: a mean rounded to float32 is too coarse where it is large.
template <typename T, typename Context>
void NormGrad(const Context& dev_ctx, const NormGeometry& g, const DenseTensor& x,
              const optional<DenseTensor>& scale, const DenseTensor& out_grad, double epsilon,
              DenseTensor* x_grad, DenseTensor* scale_grad, DenseTensor* bias_grad) {
  const DenseTensor image = g.format.ToChannelsFirst(x);
  const DDim order = NormOrder(dev_ctx, g, image);
  const NormalizeGradients gradients = NormalizeRowsGrad(
      dev_ctx, g, InOrder(dev_ctx, image, order), PerChannel<T>(dev_ctx, g, scale, 1),
      InOrder(dev_ctx, g.format.ToChannelsFirst(out_grad), order), epsilon);
  if (x_grad) *x_grad = g.format.ToCall(gradients.x);
  if (scale_grad) *scale_grad = gradients.scale.Reshaped(scale_grad->dims());
  if (bias_grad) *bias_grad = gradients.bias.Reshaped(bias_grad->dims());
}

template <typename T, typename Context>
void LayerNormKernel(const Context& dev_ctx, const DenseTensor& x,
                     const optional<DenseTensor>& scale, const optional<DenseTensor>& bias,
                     double epsilon, int begin_norm_axis, DenseTensor* out, DenseTensor* mean,
                     DenseTensor* variance) {
  Norm<T>(dev_ctx, ResolveLayerNorm(x.dims(), begin_norm_axis), x, scale, bias, epsilon, out, mean,
          variance);
}

template <typename T, typename Context>
void AddNormKernel(const Context& dev_ctx, const DenseTensor& x, const DenseTensor& residual,
                   const optional<DenseTensor>& scale, const optional<DenseTensor>& bias,
                   double epsilon, bool centered, DenseTensor* out, DenseTensor* total) {
  NormGeometry g = ResolveLayerNorm(x.dims(), -1);
  g.centered = centered;
  dev_ctx.template Alloc<T>(out);
  dev_ctx.template Alloc<T>(total);
  AddAndNormalizeRows(dev_ctx, g, x, residual, PerChannel<T>(dev_ctx, g, scale, 1),
                      PerChannel<T>(dev_ctx, g, bias, -0.0), epsilon, *out, *total);
}

template <typename T, typename Context>
void LayerNormGradKernel(const Context& dev_ctx, const DenseTensor& x,
                         const optional<DenseTensor>& scale, const optional<DenseTensor>& /*bias*/,
                         const optional<DenseTensor>& /*mean*/,
                         const optional<DenseTensor>& /*variance*/, const DenseTensor& out_grad,
                         double epsilon, int begin_norm_axis, DenseTensor* x_grad,
                         DenseTensor* scale_grad, DenseTensor* bias_grad) {
  NormGrad<T>(dev_ctx, ResolveLayerNorm(x.dims(), begin_norm_axis), x, scale, out_grad, epsilon,
              x_grad, scale_grad, bias_grad);
}

template <typename T, typename Context>
void RmsNormKernel(const Context& dev_ctx, const DenseTensor& x, const optional<DenseTensor>& scale,
                   const std::vector<int64_t>& normalized_shape, double epsilon, DenseTensor* y,
                   DenseTensor* invvar) {
  DenseTensor mean(MetaTensor{*invvar});
  Norm<T>(dev_ctx, ResolveRmsNorm(x.dims(), scale.get_ptr(), normalized_shape), x, scale, {},
          epsilon, y, &mean, invvar);
  ToInverseDeviation<T>(*invvar, epsilon);
}

template <typename T, typename Context>
void RmsNormGradKernel(const Context& dev_ctx, const DenseTensor& x,
                       const optional<DenseTensor>& scale, const optional<DenseTensor>& /*invvar*/,
                       const DenseTensor& y_grad, const std::vector<int64_t>& normalized_shape,
                       double epsilon, DenseTensor* x_grad, DenseTensor* scale_grad) {
  NormGrad<T>(dev_ctx, ResolveRmsNorm(x.dims(), scale.get_ptr(), normalized_shape), x, scale,
              y_grad, epsilon, x_grad, scale_grad, nullptr);
}

template <typename T, typename Context>
void InstanceNormKernel(const Context& dev_ctx, const DenseTensor& x,
                        const optional<DenseTensor>& scale, const optional<DenseTensor>& bias,
                        double epsilon, DenseTensor* y, DenseTensor* saved_mean,
                        DenseTensor* saved_variance) {
  Norm<T>(dev_ctx, ResolveInstanceNorm(x.dims()), x, scale, bias, epsilon, y, saved_mean,
          saved_variance);
  // As in Paddle, what is saved is the inverse of the deviation.
  ToInverseDeviation<T>(*saved_variance, epsilon);
}

template <typename T, typename Context>
void InstanceNormGradKernel(const Context& dev_ctx, const DenseTensor& x,
                            const optional<DenseTensor>& scale,
                            const optional<DenseTensor>& /*saved_mean*/,
                            const optional<DenseTensor>& /*saved_variance*/,
                            const DenseTensor& y_grad, double epsilon, DenseTensor* x_grad,
                            DenseTensor* scale_grad, DenseTensor* bias_grad) {
  NormGrad<T>(dev_ctx, ResolveInstanceNorm(x.dims()), x, scale, y_grad, epsilon, x_grad, scale_grad,
              bias_grad);
}

template <typename T, typename Context>
void GroupNormKernel(const Context& dev_ctx, const DenseTensor& x,
                     const optional<DenseTensor>& scale, const optional<DenseTensor>& bias,
                     double epsilon, int groups, const std::string& data_format, DenseTensor* y,
                     DenseTensor* mean, DenseTensor* variance) {
  Norm<T>(dev_ctx, ResolveGroupNorm(x.dims(), groups, data_format), x, scale, bias, epsilon, y,
          mean, variance);
}

template <typename T, typename Context>
void GroupNormGradKernel(const Context& dev_ctx, const DenseTensor& x,
                         const optional<DenseTensor>& scale, const optional<DenseTensor>& /*bias*/,
                         const optional<DenseTensor>& /*y*/, const optional<DenseTensor>& /*mean*/,
                         const optional<DenseTensor>& /*variance*/, const DenseTensor& y_grad,
                         double epsilon, int groups, const std::string& data_format,
                         DenseTensor* x_grad, DenseTensor* scale_grad, DenseTensor* bias_grad) {
  NormGrad<T>(dev_ctx, ResolveGroupNorm(x.dims(), groups, data_format), x, scale, y_grad, epsilon,
              x_grad, scale_grad, bias_grad);
}

}  // namespace phi
