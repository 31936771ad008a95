// Batch normalisation and its gradient both end in an affine map of each channel.
#include "device.cuh"

namespace phi::cuda {
namespace {

__global__ void Statistics(const __grid_constant__ StatisticsArgs args) {
  ForEachIndex(args.channels, [&](int64_t c) {
    double running_mean = Load(args.mean, c), running_variance = Load(args.variance, c);
    double mean = running_mean, variance = running_variance;
    if (args.moments) {
      const double offset = args.moments[c] / args.count;
      mean = ShiftOfMoments(Load(args.x, c * args.channel_stride)) + offset;
      variance = args.moments[args.channels + c] / args.count - offset * offset;
      if (variance < 0) variance = 0;
      running_mean = running_mean * args.momentum + mean * (1 - args.momentum);
      running_variance = running_variance * args.momentum + variance * (1 - args.momentum);
    }
    const double inverse = 1 / sqrt(variance + args.epsilon);
    Store(args.mean_out, c, running_mean);
    Store(args.variance_out, c, running_variance);
    Store(args.saved_mean, c, mean);
    Store(args.saved_inverse, c, inverse);

    const double factor = args.scale.data ? Load(args.scale, c) * inverse : inverse;
    const auto centre = static_cast<float>(mean);
    double shift = args.bias.data ? Load(args.bias, c) : 0;
    if (centre != mean) shift += (centre - mean) * factor;  // What rounding the mean has lost.
    args.affine[c] = {centre, static_cast<float>(factor), 0, static_cast<float>(shift)};
  });
}

__global__ void StatisticsGrad(const __grid_constant__ StatisticsGradArgs args) {
  ForEachIndex(args.channels, [&](int64_t c) {
    const double inverse = Load(args.inverse, c);
    const double bias_grad = args.sums[c], scale_grad = args.sums[args.channels + c] * inverse;
    if (args.scale_grad.data) Store(args.scale_grad, c, scale_grad);
    if (args.bias_grad.data) Store(args.bias_grad, c, bias_grad);

    const double factor = args.scale.data ? Load(args.scale, c) * inverse : inverse;
    Affine affine{0, 0, static_cast<float>(factor), 0};
    if (args.measured) {  // Then the statistics depend on x too.
      affine.centre = Load(args.mean, c);
      affine.x_factor = static_cast<float>(-factor * inverse * scale_grad / args.count);
      affine.shift = static_cast<float>(-factor * bias_grad / args.count);
    }
    args.affine[c] = affine;
  });
}

template <typename T, int kWidth>
__global__ void MapChannels(const __grid_constant__ AffineArgs args) {
  using Values = Pack<T, kWidth>;
  const int channel_step = args.channels.stride.value() == 1;
  ForEachIndex(args.count / kWidth, [&](int64_t pack) {
    const int64_t at = pack * kWidth, channel = args.channels.Of(at);
    const Values x = args.x ? Values::At(args.x, at) : Values{};
    const Values y = args.y ? Values::At(args.y, at) : Values{};
    Values out;
#pragma unroll
    for (int i = 0; i < kWidth; ++i) {
      const Affine map = args.affine[channel + i * channel_step];
      out.Set(i, (x[i] - map.centre) * map.x_factor + (y[i] * map.y_factor + map.shift));
    }
    out.StoreAt(args.out.data, at);
  });
}

}  // namespace

cudaError_t LaunchStatistics(Queue queue, const StatisticsArgs& args) {
  return LaunchEach(Statistics, queue, args.channels, args);
}

cudaError_t LaunchStatisticsGrad(Queue queue, const StatisticsGradArgs& args) {
  return LaunchEach(StatisticsGrad, queue, args.channels, args);
}

cudaError_t LaunchAffine(Queue queue, const AffineArgs& args) {
  return VisitFloat(args.out.type, [&](auto value) {
    using T = decltype(value);
    constexpr int kWidth = kVectorWidth<T>;
    if (FitsPacks(args.channels, kWidth) && AreAligned(args.x, args.y, args.out.data)) {
      return LaunchEach(MapChannels<T, kWidth>, queue, args.count / kWidth, args);
    }
    return LaunchEach(MapChannels<T, 1>, queue, args.count, args);
  });
}

}  // namespace phi::cuda
