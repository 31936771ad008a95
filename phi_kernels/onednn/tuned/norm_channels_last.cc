#include "onednn/tuned/norm_channels_last.h"

#include <cmath>
#include <numeric>

#include "onednn/tuned/vectorized.h"

namespace phi::onednn {
namespace {

// Whole groups of one sample. The loops run along their channels, which lie side by side.
struct Strip {
  // Calls `visit(strip)` for each, in parallel.
  template <typename Visitor>
  static void ForEach(const NormGeometry& g, Visitor visit) {
    constexpr int64_t kWidth = 32;
    const int64_t groups = (kWidth + g.channels - 1) / g.channels;
    const int64_t each = (g.groups + groups - 1) / groups;
    VectorizedFor(g.samples * each, groups * g.length() * 3, [&](int64_t begin, int64_t end) {
      for (int64_t i = begin; i < end; ++i) {
        const int64_t first = i % each * groups;
        visit(Strip{g, i / each, first * g.channels,
                    std::min(groups, g.groups - first) * g.channels});
      }
    });
  }

  int64_t Offset(int64_t pixel) const {
    return (sample * g.pixels + pixel) * g.groups * g.channels + first_channel;
  }

  // Gives each channel the mean over its group's elements, from its own sum.
  void Average(std::vector<double>& sums) const {
    for (auto group = sums.begin(); group != sums.end(); group += g.channels) {
      std::fill_n(group, g.channels, std::accumulate(group, group + g.channels, 0.0) / g.length());
    }
  }

  const NormGeometry& g;
  int64_t sample, first_channel, width;
};

// Those of its group, for each channel of a strip.
struct Moments {
  // One pass in float64. Distances from the first element keep a large mean out of the squares.
  Moments(const Strip& strip, const float* x, double epsilon)
      : mean(strip.width), variance(strip.width), inverse_deviation(strip.width) {
    std::vector<double> shift(strip.width);
    for (int64_t c = 0; c < strip.width; ++c) {
      const float first = x[strip.Offset(0) + c - c % strip.g.channels];
      mean[c] = std::isfinite(first) ? first : 0;
    }
    for (int64_t pixel = 0; pixel < strip.g.pixels; ++pixel) {
      const float* row = x + strip.Offset(pixel);
      for (int64_t c = 0; c < strip.width; ++c) {
        const double distance = row[c] - mean[c];
        shift[c] += distance;
        variance[c] += distance * distance;
      }
    }
    strip.Average(shift);
    strip.Average(variance);
    for (int64_t c = 0; c < strip.width; ++c) {
      mean[c] += shift[c];
      variance[c] = std::max(variance[c] - shift[c] * shift[c], 0.0);
      inverse_deviation[c] = 1 / std::sqrt(variance[c] + epsilon);
    }
  }

  double Standard(float x, int64_t c) const { return (x - mean[c]) * inverse_deviation[c]; }

  std::vector<double> mean, variance, inverse_deviation;
};

}  // namespace

DenseTensor NormalizeChannelsLast(const OneDNNContext& dev_ctx, const NormGeometry& g,
                                  const DenseTensor& x, const DenseTensor& scale,
                                  const DenseTensor& bias, double epsilon, DenseTensor* mean,
                                  DenseTensor* variance) {
  DenseTensor result = dev_ctx.Empty(x, ChannelsLastOrder(x.rank()));
  const float *values = x.data<float>(), *scales = scale.data<float>(),
              *biases = bias.data<float>();
  float *outs = result.data<float>(), *means = mean->data<float>(),
        *variances = variance->data<float>();
  Strip::ForEach(g, [&](const Strip& strip) {
    const Moments moments(strip, values, epsilon);
    for (int64_t c = 0; c < strip.width; c += g.channels) {
      const int64_t row = strip.sample * g.groups + (strip.first_channel + c) / g.channels;
      means[row] = moments.mean[c];
      variances[row] = moments.variance[c];
    }
    const float *gamma = scales + strip.first_channel, *beta = biases + strip.first_channel;
    for (int64_t pixel = 0; pixel < g.pixels; ++pixel) {
      const float* row = values + strip.Offset(pixel);
      float* out = outs + strip.Offset(pixel);
      for (int64_t c = 0; c < strip.width; ++c) {
        out[c] = static_cast<float>(moments.Standard(row[c], c)) * gamma[c] + beta[c];
      }
    }
  });
  return result;
}

NormalizeGradients NormalizeChannelsLastGrad(const OneDNNContext& dev_ctx, const NormGeometry& g,
                                             const DenseTensor& x, const DenseTensor& scale,
                                             const DenseTensor& out_grad, double epsilon) {
  const int64_t channels = scale.numel();
  const MetaTensor flat(x.dtype(), {channels});
  NormalizeGradients gradients{dev_ctx.Empty(x, ChannelsLastOrder(x.rank())), dev_ctx.Empty(flat),
                               dev_ctx.Empty(flat)};
  // Each sample's gradients of scale and of bias.
  DenseTensor partial = dev_ctx.Empty({DataType::FLOAT64, {g.samples, 2, channels}});
  double* partials = partial.data<double>();
  const float *values = x.data<float>(), *dys = out_grad.data<float>(),
              *scales = scale.data<float>();
  float* dxs = gradients.x.data<float>();
  Strip::ForEach(g, [&](const Strip& strip) {
    const Moments moments(strip, values, epsilon);
    std::vector<double> plain(strip.width), along(strip.width);
    for (int64_t pixel = 0; pixel < g.pixels; ++pixel) {
      const float *row = values + strip.Offset(pixel), *dy = dys + strip.Offset(pixel);
      for (int64_t c = 0; c < strip.width; ++c) {
        plain[c] += dy[c];
        along[c] += dy[c] * moments.Standard(row[c], c);
      }
    }
    const float* gamma = scales + strip.first_channel;
    double* own = partials + strip.sample * 2 * channels + strip.first_channel;
    for (int64_t c = 0; c < strip.width; ++c) {
      own[c] = along[c];
      own[channels + c] = plain[c];
      along[c] *= gamma[c];
      plain[c] *= gamma[c];
    }
    strip.Average(plain);
    strip.Average(along);
    for (int64_t pixel = 0; pixel < g.pixels; ++pixel) {
      const float *row = values + strip.Offset(pixel), *dy = dys + strip.Offset(pixel);
      float* dx = dxs + strip.Offset(pixel);
      for (int64_t c = 0; c < strip.width; ++c) {
        dx[c] = (double{dy[c]} * gamma[c] - plain[c] - along[c] * moments.Standard(row[c], c)) *
                moments.inverse_deviation[c];
      }
    }
  });
  for (int64_t sample = 1; sample < g.samples; ++sample) {
    for (int64_t i = 0; i < 2 * channels; ++i) partials[i] += partials[sample * 2 * channels + i];
  }
  std::copy_n(partials, channels, gradients.scale.data<float>());
  std::copy_n(partials + channels, channels, gradients.bias.data<float>());
  return gradients;
}

}  // namespace phi::onednn
