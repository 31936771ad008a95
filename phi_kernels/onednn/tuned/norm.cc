// By hand: oneDNN's layer normalisation adds up in float32, and 3.2 has no group normalisation.
//
// A row is read twice while it is in the cache: once for its mean and variance, and once to scale
// it. The gradient of x is (g - mean(g) - z * mean(g * z)) / deviation, where z is the standardised
// x and g the result's gradient times the scale, so it too needs only two sums for each row.

#include "impl/kernels/lrn_kernels.h"
#include "impl/kernels/norm_kernels.h"
#include "onednn/backend.h"
#include "onednn/tuned/norm_channels_last.h"
#include "onednn/tuned/vectorized.h"

namespace phi {
namespace {

struct Moments {
  // One pass in float64. Distances from the first element keep a large mean out of the squares.
  Moments(const float* row, int64_t length, bool centered, double epsilon) {
    const double origin = centered && std::isfinite(row[0]) ? row[0] : 0;
    const auto [sum, squares] = onednn::SumPairs(length, [=](int64_t i) {
      const double distance = row[i] - origin;
      return std::pair(distance, distance * distance);
    });
    const double shift = centered ? sum / length : 0;
    mean = origin + shift;
    variance = std::max(squares / length - shift * shift, 0.0);
    inverse_deviation = 1 / std::sqrt(variance + epsilon);
  }

  double mean, variance, inverse_deviation;
};

}  // namespace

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
  const float *values = x.data<float>(), *scales = scale.data<float>(),
              *biases = bias.data<float>();
  float *outs = result.data<float>(), *means = mean->data<float>(),
        *variances = variance->data<float>();
  const int64_t length = g.length();
  onednn::VectorizedFor(g.rows(), length * 2, [&](int64_t begin, int64_t end) {
    for (int64_t r = begin; r < end; ++r) {
      const float* row = values + r * length;
      float* out = outs + r * length;
      const Moments moments(row, length, g.centered, epsilon);
      means[r] = moments.mean;
      variances[r] = moments.variance;
      // The mean as two floats, since one is too coarse where it is large.
      const float coarse = moments.mean, fine = moments.mean - coarse;
      const float inverse = moments.inverse_deviation;
      const int64_t first = g.groups > 1 ? r % g.groups * g.channels : 0;
      const float *gamma = scales + first, *beta = biases + first;
      if (g.pixels == 1) {
        for (int64_t c = 0; c < length; ++c) {
          out[c] = (row[c] - coarse - fine) * inverse * gamma[c] + beta[c];
        }
        continue;
      }
      for (int64_t c = 0; c < g.channels; ++c) {
        const float factor = inverse * gamma[c], shift = beta[c];
        for (int64_t i = c * g.pixels; i < (c + 1) * g.pixels; ++i) {
          out[i] = (row[i] - coarse - fine) * factor + shift;
        }
      }
    }
  });
  return result;
}

template <>
NormalizeGradients NormalizeRowsGrad(const OneDNNContext& dev_ctx, const NormGeometry& g,
                                     const DenseTensor& x, const DenseTensor& scale,
                                     const DenseTensor& out_grad, double epsilon) {
  if (!x.is_contiguous()) {
    return onednn::NormalizeChannelsLastGrad(dev_ctx, g, x, scale, out_grad, epsilon);
  }
  // Each share of the samples adds up its own gradients of scale and bias.
  const int64_t channels = scale.numel(), length = g.length();
  const int64_t shares = std::min<int64_t>(g.samples, NumThreads());
  DenseTensor partial = dev_ctx.Empty({DataType::FLOAT64, {shares, 2, channels}});
  double* partials = partial.data<double>();
  std::fill_n(partials, partial.numel(), 0.0);
  const MetaTensor flat(x.dtype(), {channels});
  NormalizeGradients gradients{dev_ctx.Empty(x), dev_ctx.Empty(flat), dev_ctx.Empty(flat)};
  const float *values = x.data<float>(), *dys = out_grad.data<float>(),
              *scales = scale.data<float>();
  float* dxs = gradients.x.data<float>();

  const auto one_row = [&](int64_t r, double* sums) {
    const int64_t first = r % g.groups * g.channels;
    const float *row = values + r * length, *dy = dys + r * length, *gamma = scales + first;
    double *dgamma = sums + first, *dbeta = sums + channels + first;
    const Moments moments(row, length, g.centered, epsilon);
    const auto standard = [=](int64_t i) {
      return (row[i] - moments.mean) * moments.inverse_deviation;
    };
    // The sums of the scaled gradient, by itself and times the standardised x.
    double sum = 0, along = 0;
    if (g.pixels == 1) {
      std::tie(sum, along) = onednn::SumPairs(length, [=](int64_t c) {
        const double scaled = double{dy[c]} * gamma[c];
        return std::pair(scaled, scaled * standard(c));
      });
      for (int64_t c = 0; c < length; ++c) {
        dgamma[c] += dy[c] * standard(c);
        dbeta[c] += dy[c];
      }
    }
    for (int64_t c = 0; g.pixels > 1 && c < g.channels; ++c) {
      const auto [plain, weighted] = onednn::SumPairs(g.pixels, [=, at = c * g.pixels](int64_t i) {
        return std::pair<double, double>(dy[at + i], dy[at + i] * standard(at + i));
      });
      dbeta[c] += plain;
      dgamma[c] += weighted;
      sum += plain * gamma[c];
      along += weighted * gamma[c];
    }
    if (!g.centered) sum = 0;
    float* dx = dxs + r * length;
    const auto write = [=, mean = sum / length, slope = along / length](int64_t i, double factor) {
      dx[i] = (dy[i] * factor - mean - slope * standard(i)) * moments.inverse_deviation;
    };
    for (int64_t c = 0; g.pixels == 1 && c < length; ++c) write(c, gamma[c]);
    for (int64_t c = 0; g.pixels > 1 && c < g.channels; ++c) {
      for (int64_t i = c * g.pixels; i < (c + 1) * g.pixels; ++i) write(i, gamma[c]);
    }
  };
  onednn::VectorizedFor(shares, x.numel() / shares * 4, [&](int64_t begin, int64_t end) {
    for (int64_t share = begin; share < end; ++share) {
      const int64_t last = g.rows() * (share + 1) / shares;
      for (int64_t r = g.rows() * share / shares; r < last; ++r) {
        one_row(r, partials + share * 2 * channels);
      }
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
