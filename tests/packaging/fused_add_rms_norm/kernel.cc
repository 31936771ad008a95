#include <cmath>

#include "phi/ops/fused_add_rms_norm.h"
#include "phi/ops/fused_add_rms_norm_grad.h"

namespace phi {

void FusedAddRmsNormInferMeta(const InferContext& ctx, const MetaTensor& x,
                              const MetaTensor& residual, const MetaTensor& weight, float,
                              MetaTensor* out, MetaTensor* residual_out) {
  ctx.CheckOneDataType();
  PHI_CHECK(x.rank() > 0, "x has no axes");
  ctx.CheckShape(residual, x.dims(), "the shape of x");
  ctx.CheckShape(weight, {x.dims()[x.rank() - 1]}, "the last axis of x");
  *out = *residual_out = x;
}

void FusedAddRmsNormGradInferMeta(const InferContext& ctx, const MetaTensor& weight,
                                  const MetaTensor& sum, MetaTensor* x_grad,
                                  MetaTensor* residual_grad, MetaTensor* weight_grad) {
  ctx.CheckOneDataType();
  if (x_grad) *x_grad = sum;
  if (residual_grad) *residual_grad = sum;
  if (weight_grad) *weight_grad = weight;
}

template <typename T>
double InverseRms(const T* row, int64_t width, float epsilon) {
  double squares = 0;
  for (int64_t i = 0; i < width; ++i) squares += double{row[i]} * row[i];
  return 1 / std::sqrt(squares / width + epsilon);
}

template <typename T, typename Context>
void FusedAddRmsNormKernel(const Context& dev_ctx, const DenseTensor& x,
                           const DenseTensor& residual, const DenseTensor& weight, float epsilon,
                           DenseTensor* out, DenseTensor* residual_out) {
  const double offset = dev_ctx.GetDnnAttr(extra::weight_offset);
  const int64_t width = weight.numel();
  T* sum = dev_ctx.template Alloc<T>(residual_out);
  T* result = dev_ctx.template Alloc<T>(out);
  for (int64_t i = 0; i < x.numel(); ++i) sum[i] = x.data<T>()[i] + residual.data<T>()[i];
  for (int64_t row = 0; row < x.numel(); row += width) {
    const double inverse = InverseRms(sum + row, width, epsilon);
    for (int64_t i = 0; i < width; ++i) {
      result[row + i] = sum[row + i] * inverse * (weight.data<T>()[i] + offset);
    }
  }
}

template <typename T, typename Context>
void FusedAddRmsNormGradKernel(const Context& dev_ctx, const DenseTensor& weight,
                               const DenseTensor& residual_out, const DenseTensor& out_grad,
                               const DenseTensor& residual_out_grad, float epsilon,
                               DenseTensor* x_grad, DenseTensor* residual_grad,
                               DenseTensor* weight_grad) {
  const double offset = dev_ctx.GetDnnAttr(extra::weight_offset);
  const int64_t width = weight.numel();
  for (DenseTensor* out : {x_grad, residual_grad, weight_grad}) {
    if (out) std::fill_n(dev_ctx.template Alloc<T>(out), out->numel(), T{0});
  }
  for (int64_t row = 0; row < residual_out.numel(); row += width) {
    const T* sum = residual_out.data<T>() + row;
    const T* incoming = out_grad.data<T>() + row;
    const auto weighted = [&](int64_t i) { return incoming[i] * (weight.data<T>()[i] + offset); };
    const double inverse = InverseRms(sum, width, epsilon);
    double along = 0;
    for (int64_t i = 0; i < width; ++i) along += weighted(i) * sum[i] * inverse / width;
    for (int64_t i = 0; i < width; ++i) {
      const T slope =
          inverse * (weighted(i) - sum[i] * inverse * along) + residual_out_grad.data<T>()[row + i];
      if (x_grad) x_grad->data<T>()[row + i] = slope;
      if (residual_grad) residual_grad->data<T>()[row + i] = slope;
      if (weight_grad) weight_grad->data<T>()[i] += incoming[i] * sum[i] * inverse;
    }
  }
}

}  // namespace phi

PD_REGISTER_KERNEL(fused_add_rms_norm, CPU, ALL_LAYOUT, phi::FusedAddRmsNormKernel, float, double) {
  kernel->Honours(phi::extra::weight_offset);
}
PD_REGISTER_KERNEL(fused_add_rms_norm_grad, CPU, ALL_LAYOUT, phi::FusedAddRmsNormGradKernel, float,
                   double) {
  kernel->Honours(phi::extra::weight_offset);
}
