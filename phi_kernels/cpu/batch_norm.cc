#include <cmath>
#include <numeric>

#include "impl/kernels/batch_norm_kernels.h"
#include "wide.h"

namespace phi {
namespace {

// 1, 0, 2, ...: each channel's values are then one run.
DDim ChannelMajor(int rank) {
  DDim order = DDim::Axes(rank);
  std::swap(order[0], order[1]);
  return order;
}

}  // namespace

template <>
DenseTensor Normalize(const CPUContext& dev_ctx, const DenseTensor& x, const DenseTensor& scale,
                      const DenseTensor& bias, double epsilon, bool measure,
                      BatchStatistics* statistics) {
  const DDim order = ChannelMajor(x.rank());
  const int64_t channels = x.dims()[1], count = x.numel() / channels;
  const DenseTensor gamma = Widen(dev_ctx, scale), beta = Widen(dev_ctx, bias);
  DenseTensor values = Copy(dev_ctx, x, DataType::FLOAT64, order);
  DenseTensor means = Copy(dev_ctx, statistics->mean, DataType::FLOAT64, {0});
  DenseTensor variances = Copy(dev_ctx, statistics->variance, DataType::FLOAT64, {0});
  for (int64_t c = 0; c < channels; ++c) {
    double* run = values.data<double>() + c * count;
    double &mean = means.data<double>()[c], &variance = variances.data<double>()[c];
    if (measure) {
      mean = std::accumulate(run, run + count, 0.0) / count;
      variance = 0;
      for (int64_t i = 0; i < count; ++i) variance += (run[i] - mean) * (run[i] - mean);
      variance /= count;
    }
    const double factor = gamma.data<double>()[c] / std::sqrt(variance + epsilon);
    const double shift = beta.data<double>()[c];
    for (int64_t i = 0; i < count; ++i) run[i] = (run[i] - mean) * factor + shift;
  }
  *statistics = {Narrow(dev_ctx, means, x.dtype()), Narrow(dev_ctx, variances, x.dtype())};
  return Narrow(dev_ctx, values, x.dtype(), x.AxisOrder());
}

template <>
NormalizeGradients NormalizeGrad(const CPUContext& dev_ctx, const DenseTensor& x,
                                 const DenseTensor& scale, const DenseTensor& mean,
                                 const DenseTensor& inverse_deviation, const DenseTensor& out_grad,
                                 bool measured) {
  const DDim order = ChannelMajor(x.rank());
  const int64_t channels = x.dims()[1], count = x.numel() / channels;
  const DenseTensor gamma = Widen(dev_ctx, scale), means = Widen(dev_ctx, mean);
  const DenseTensor inverses = Widen(dev_ctx, inverse_deviation);
  const DenseTensor values = Widen(dev_ctx, x, order);
  DenseTensor grad = Copy(dev_ctx, out_grad, DataType::FLOAT64, order);
  DenseTensor scale_grad = WideZeros(dev_ctx, {channels}),
              bias_grad = WideZeros(dev_ctx, {channels});
  for (int64_t c = 0; c < channels; ++c) {
    const double* run = values.data<double>() + c * count;
    const double centre = means.data<double>()[c], inverse = inverses.data<double>()[c];
    double* d = grad.data<double>() + c * count;
    double &dgamma = scale_grad.data<double>()[c], &dbeta = bias_grad.data<double>()[c];
    for (int64_t i = 0; i < count; ++i) {
      dgamma += d[i] * (run[i] - centre) * inverse;
      dbeta += d[i];
    }
    for (int64_t i = 0; i < count; ++i) {
      // Measured statistics depend on x too.
      if (measured) d[i] -= (dbeta + (run[i] - centre) * inverse * dgamma) / count;
      d[i] *= gamma.data<double>()[c] * inverse;
    }
  }
  return {Narrow(dev_ctx, grad, x.dtype(), x.AxisOrder()), Narrow(dev_ctx, scale_grad, x.dtype()),
          Narrow(dev_ctx, bias_grad, x.dtype())};
}

}  // namespace phi

PD_REGISTER_KERNEL(batch_norm, CPU, ALL_LAYOUT, phi::BatchNormKernel, float, double) {}
PD_REGISTER_KERNEL(batch_norm_grad, CPU, ALL_LAYOUT, phi::BatchNormGradKernel, float, double) {}
