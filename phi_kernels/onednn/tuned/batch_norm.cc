// By hand: oneDNN adds up a channel in float32, which puts the mean of 64 equal images of 56 by 56
// pixels off by 0.2%.
#include <cmath>

#include "impl/host/simd.h"
#include "impl/kernels/batch_norm_kernels.h"
#include "onednn/backend.h"

namespace phi {
namespace {

using Loops = simd::BatchNormLoops;

// x stays row-major or channels-last, whichever it is.
class Image {
 public:
  explicit Image(const DenseTensor& x)
      : channels(x.dims()[1]),
        count(x.numel() / channels),
        order(ChannelFormat{x.IsDenseIn(ChannelsLastOrder(x.rank()))}.CallOrder(x.rank())),
        run_(order[x.rank() - 1] == 1 ? 1 : count / x.dims()[0]) {}

  // The two sums that `loop` makes of `args` for each channel: first all the first sums, and then
  // all the second ones. Threads share pieces that do not depend on their number.
  DenseTensor Sums(const OneDNNContext& dev_ctx, auto loop, auto... args) const {
    constexpr int64_t kPieceElements = 1 << 14, kMaxPieces = 64, kMinTerms = 256;
    const int64_t pieces = std::clamp<int64_t>(count * channels / kPieceElements, 1,
                                               std::min(kMaxPieces, (count - 1) / kMinTerms + 1));
    DenseTensor partial = dev_ctx.Empty({DataType::FLOAT64, {pieces, 2, channels}});
    double* sums = partial.data<double>();
    ParallelFor(pieces, count * channels / pieces, [&](int64_t begin, int64_t end) {
      for (int64_t piece = begin; piece < end; ++piece) {
        double* own = sums + piece * 2 * channels;
        std::fill_n(own, 2 * channels, 0.0);
        (loops_.*loop)({channels, run_}, {count * piece / pieces, count * (piece + 1) / pieces},
                       args..., own);
      }
    });
    for (int64_t piece = 1; piece < pieces; ++piece) {
      for (int64_t i = 0; i < 2 * channels; ++i) sums[i] += sums[piece * 2 * channels + i];
    }
    return partial;
  }

  // A tensor like `x`, which `loop` makes of `args`.
  DenseTensor Fill(const OneDNNContext& dev_ctx, const MetaTensor& x, auto loop,
                   auto... args) const {
    DenseTensor result = dev_ctx.Empty(x, order);
    float* out = result.data<float>();
    const int64_t length = run_ == 1 ? channels : run_;
    ParallelFor(x.numel() / length, length, [&](int64_t begin, int64_t end) {
      (loops_.*loop)({channels, run_}, {begin, end}, args..., out);
    });
    return result;
  }

  const int64_t channels, count;  // `count` elements are in each channel.
  const DDim order;

 private:
  const Loops& loops_ = *simd::BestLoops().batch_norm;
  const int64_t run_;
};

// One pass in float64. Distances from a first element keep a large mean out of the squares.
BatchStatistics Measure(const OneDNNContext& dev_ctx, const Image& image, const DenseTensor& x) {
  const float* values = x.data<float>();
  DenseTensor firsts = dev_ctx.Empty({DataType::FLOAT64, {image.channels}});
  double* origin = firsts.data<double>();
  for (int64_t c = 0; c < image.channels; ++c) {
    const float first = values[c * x.strides()[1]];
    origin[c] = std::isfinite(first) ? first : 0;
  }
  const DenseTensor sums = image.Sums(dev_ctx, &Loops::sum_distances, values, origin);
  const MetaTensor flat(x.dtype(), {image.channels});
  BatchStatistics statistics{dev_ctx.Empty(flat), dev_ctx.Empty(flat)};
  float *mean = statistics.mean.data<float>(), *variance = statistics.variance.data<float>();
  const double *plain = sums.data<double>(), *squares = plain + image.channels;
  for (int64_t c = 0; c < image.channels; ++c) {
    const double shift = plain[c] / image.count;
    mean[c] = origin[c] + shift;
    variance[c] = std::max(squares[c] / image.count - shift * shift, 0.0);
  }
  return statistics;
}

}  // namespace

template <>
DenseTensor Normalize(const OneDNNContext& dev_ctx, const DenseTensor& x, const DenseTensor& scale,
                      const DenseTensor& bias, double epsilon, bool measure,
                      BatchStatistics* statistics) {
  const Image image(x);
  const DenseTensor source = InOrder(dev_ctx, x, image.order);
  if (measure) *statistics = Measure(dev_ctx, image, source);
  const float *values = source.data<float>(), *mean = statistics->mean.data<float>(),
              *variance = statistics->variance.data<float>(), *gamma = scale.data<float>(),
              *beta = bias.data<float>();
  DenseTensor factors = dev_ctx.Empty(scale);
  float* factor = factors.data<float>();
  for (int64_t c = 0; c < image.channels; ++c) {
    factor[c] = gamma[c] / std::sqrt(variance[c] + epsilon);
  }
  return image.Fill(dev_ctx, x, &Loops::normalize, values, mean, factor, beta);
}

template <>
NormalizeGradients NormalizeGrad(const OneDNNContext& dev_ctx, const DenseTensor& x,
                                 const DenseTensor& scale, const DenseTensor& mean,
                                 const DenseTensor& inverse_deviation, const DenseTensor& out_grad,
                                 bool measured) {
  const Image image(x);
  const int64_t channels = image.channels;
  const DenseTensor source = InOrder(dev_ctx, x, image.order),
                    grad = InOrder(dev_ctx, out_grad, image.order);
  const float *values = source.data<float>(), *dy = grad.data<float>(),
              *centre = mean.data<float>(), *inverse = inverse_deviation.data<float>(),
              *gamma = scale.data<float>();
  const DenseTensor sums = image.Sums(dev_ctx, &Loops::sum_gradients, values, dy, centre);
  NormalizeGradients gradients{{}, dev_ctx.Empty(scale), dev_ctx.Empty(scale)};
  DenseTensor coefficients = dev_ctx.Empty({x.dtype(), {3, channels}});
  float *factor = coefficients.data<float>(), *shift = factor + channels, *slope = shift + channels;
  float *dgamma = gradients.scale.data<float>(), *dbeta = gradients.bias.data<float>();
  const double *plain = sums.data<double>(), *along = plain + channels;
  for (int64_t c = 0; c < channels; ++c) {
    dbeta[c] = plain[c];
    dgamma[c] = along[c] * inverse[c];
    factor[c] = gamma[c] * inverse[c];
    shift[c] = plain[c] / image.count;
    slope[c] = along[c] * inverse[c] * inverse[c] / image.count;
  }
  // Measured statistics depend on x too.
  gradients.x = measured
                    ? image.Fill(dev_ctx, x, &Loops::grad, values, dy, centre, shift, slope, factor)
                    : image.Fill(dev_ctx, x, &Loops::scale, dy, factor);
  return gradients;
}

}  // namespace phi

PD_REGISTER_KERNEL(batch_norm, OneDNN, ONEDNN, phi::BatchNormKernel, float) {}
PD_REGISTER_KERNEL(batch_norm_grad, OneDNN, ONEDNN, phi::BatchNormGradKernel, float) {}
