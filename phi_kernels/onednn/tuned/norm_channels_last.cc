#include "onednn/tuned/norm_channels_last.h"

#include "impl/host/simd.h"

namespace phi::onednn {
namespace {

// Calls `visit(strip, scratch)` for each strip, in parallel.
template <typename Visitor>
void ForEachStrip(const NormGeometry& g, Visitor visit) {
  constexpr int64_t kWidth = 32;
  const int64_t groups = (kWidth + g.channels - 1) / g.channels;
  const int64_t each = (g.groups + groups - 1) / groups;
  ParallelFor(g.samples * each, groups * g.length() * 3, [&](int64_t begin, int64_t end) {
    // Stores that straddle cache lines are slow, and those that straddle pages far slower.
    const auto scratch =
        HostAllocator().Allocate(simd::kStripScratch * groups * g.channels * sizeof(double));
    for (int64_t i = begin; i < end; ++i) {
      const int64_t first = i % each * groups;
      visit(simd::Strip{i / each, first * g.channels,
                        std::min(groups, g.groups - first) * g.channels},
            static_cast<double*>(scratch->data()));
    }
  });
}

}  // namespace

DenseTensor NormalizeChannelsLast(const OneDNNContext& dev_ctx, const NormGeometry& g,
                                  const DenseTensor& x, const DenseTensor& scale,
                                  const DenseTensor& bias, double epsilon, DenseTensor* mean,
                                  DenseTensor* variance) {
  DenseTensor result = dev_ctx.Empty(x, ChannelsLastOrder(x.rank()));
  const simd::Norm norm = NormOf(g, x, scale, epsilon);
  const simd::NormResults results = {result.data<float>(), mean->data<float>(),
                                     variance->data<float>()};
  const float* biases = bias.data<float>();
  ForEachStrip(g, [&](const simd::Strip& strip, double* scratch) {
    simd::BestLoops().norm->strip(norm, strip, biases, results, scratch);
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
  const simd::Norm norm = NormOf(g, x, scale, epsilon);
  const float* dy = out_grad.data<float>();
  float* dx = gradients.x.data<float>();
  ForEachStrip(g, [&](const simd::Strip& strip, double* scratch) {
    simd::BestLoops().norm->strip_grad(norm, strip, dy, dx, partials + strip.sample * 2 * channels,
                                       scratch);
  });
  for (int64_t sample = 1; sample < g.samples; ++sample) {
    for (int64_t i = 0; i < 2 * channels; ++i) partials[i] += partials[sample * 2 * channels + i];
  }
  std::copy_n(partials, channels, gradients.scale.data<float>());
  std::copy_n(partials + channels, channels, gradients.bias.data<float>());
  return gradients;
}

}  // namespace phi::onednn
