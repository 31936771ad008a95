#include <numeric>

#include "impl/kernels/lrn_kernels.h"
#include "impl/kernels/norm_kernels.h"
#include "phi/core/strided.h"
#include "wide.h"

namespace phi {
namespace {

struct Standardized {
  DenseTensor values, mean, variance;
};

// (x - mean) / sqrt(variance + epsilon) for each row, in float64.
Standardized Standardize(const CPUContext& dev_ctx, const NormGeometry& g, const DenseTensor& x,
                         double epsilon) {
  Standardized s{Copy(dev_ctx, x, DataType::FLOAT64, DDim::Axes(x.rank())),
                 WideZeros(dev_ctx, {g.rows()}), WideZeros(dev_ctx, {g.rows()})};
  const int64_t length = g.length();
  for (int64_t r = 0; r < g.rows(); ++r) {
    double* row = s.values.data<double>() + r * length;
    double &mean = s.mean.data<double>()[r], &variance = s.variance.data<double>()[r];
    if (g.centered) {
      mean = std::accumulate(row, row + length, 0.0) / length;
      for (int64_t i = 0; i < length; ++i) row[i] -= mean;
      // What the rounding of a large mean has left.
      const double rest = std::accumulate(row, row + length, 0.0) / length;
      for (int64_t i = 0; i < length; ++i) row[i] -= rest;
    }
    variance = std::inner_product(row, row + length, row, 0.0) / length;
    const double deviation = std::sqrt(variance + epsilon);
    for (int64_t i = 0; i < length; ++i) row[i] /= deviation;
  }
  return s;
}

int64_t ChannelAt(const NormGeometry& g, int64_t offset) {
  return offset / g.pixels % (g.groups * g.channels);
}

}  // namespace

template <>
DDim NormOrder(const CPUContext&, const NormGeometry&, const DenseTensor& x) {
  return DDim::Axes(x.rank());
}

template <>
DenseTensor NormalizeRows(const CPUContext& dev_ctx, const NormGeometry& g, const DenseTensor& x,
                          const DenseTensor& scale, const DenseTensor& bias, double epsilon,
                          DenseTensor* mean, DenseTensor* variance) {
  Standardized s = Standardize(dev_ctx, g, x, epsilon);
  const DenseTensor gamma = Widen(dev_ctx, scale), beta = Widen(dev_ctx, bias);
  double* values = s.values.data<double>();
  for (int64_t i = 0; i < x.numel(); ++i) {
    const int64_t c = ChannelAt(g, i);
    values[i] = values[i] * gamma.data<double>()[c] + beta.data<double>()[c];
  }
  *mean = Narrow(dev_ctx, s.mean, x.dtype()).Reshaped(mean->dims());
  *variance = Narrow(dev_ctx, s.variance, x.dtype()).Reshaped(variance->dims());
  return Narrow(dev_ctx, s.values, x.dtype());
}

template <>
void AddAndNormalizeRows(const CPUContext& dev_ctx, const NormGeometry& g, const DenseTensor& x,
                         const DenseTensor& residual, const DenseTensor& scale,
                         const DenseTensor& bias, double epsilon, DenseTensor out,
                         DenseTensor total) {
  CopyInto(Binary(dev_ctx, BinaryOp::kAdd, x, residual), &total);
  DenseTensor mean(MetaTensor{x.dtype(), {g.rows()}}), variance = mean;
  CopyInto(NormalizeRows(dev_ctx, g, total, scale, bias, epsilon, &mean, &variance), &out);
}

template <>
NormalizeGradients NormalizeRowsGrad(const CPUContext& dev_ctx, const NormGeometry& g,
                                     const DenseTensor& x, const DenseTensor& scale,
                                     const DenseTensor& out_grad, double epsilon) {
  const Standardized s = Standardize(dev_ctx, g, x, epsilon);
  const DenseTensor gamma = Widen(dev_ctx, scale);
  DenseTensor grad = Copy(dev_ctx, out_grad, DataType::FLOAT64, DDim::Axes(x.rank()));
  DenseTensor scale_grad = WideZeros(dev_ctx, {scale.numel()}),
              bias_grad = WideZeros(dev_ctx, {scale.numel()});
  const int64_t length = g.length();
  for (int64_t r = 0; r < g.rows(); ++r) {
    const double* standard = s.values.data<double>() + r * length;
    double* d = grad.data<double>() + r * length;
    for (int64_t i = 0; i < length; ++i) {
      const int64_t c = ChannelAt(g, r * length + i);
      scale_grad.data<double>()[c] += d[i] * standard[i];
      bias_grad.data<double>()[c] += d[i];
      d[i] *= gamma.data<double>()[c];
    }
    const double mean = g.centered ? std::accumulate(d, d + length, 0.0) / length : 0;
    const double slope = std::inner_product(d, d + length, standard, 0.0) / length;
    const double deviation = std::sqrt(s.variance.data<double>()[r] + epsilon);
    for (int64_t i = 0; i < length; ++i) d[i] = (d[i] - mean - slope * standard[i]) / deviation;
  }
  return {Narrow(dev_ctx, grad, x.dtype()), Narrow(dev_ctx, scale_grad, x.dtype()),
          Narrow(dev_ctx, bias_grad, x.dtype())};
}

}  // namespace phi

PD_REGISTER_KERNEL(layer_norm, CPU, STRIDED, phi::LayerNormKernel, float, double) {}
PD_REGISTER_KERNEL(layer_norm_grad, CPU, STRIDED, phi::LayerNormGradKernel, float, double) {}
PD_REGISTER_KERNEL(add_norm, CPU, ALL_LAYOUT, phi::AddNormKernel, float, double) {}
PD_REGISTER_KERNEL(rms_norm, CPU, STRIDED, phi::RmsNormKernel, float, double) {}
PD_REGISTER_KERNEL(rms_norm_grad, CPU, STRIDED, phi::RmsNormGradKernel, float, double) {}
PD_REGISTER_KERNEL(instance_norm, CPU, STRIDED, phi::InstanceNormKernel, float, double) {}
PD_REGISTER_KERNEL(instance_norm_grad, CPU, STRIDED, phi::InstanceNormGradKernel, float, double) {}
PD_REGISTER_KERNEL(group_norm, CPU, STRIDED, phi::GroupNormKernel, float, double) {}
PD_REGISTER_KERNEL(group_norm_grad, CPU, STRIDED, phi::GroupNormGradKernel, float, double) {}
PD_REGISTER_KERNEL(lrn, CPU, STRIDED, phi::LrnKernel, float, double) {}
PD_REGISTER_KERNEL(lrn_grad, CPU, STRIDED, phi::LrnGradKernel, float, double) {}
