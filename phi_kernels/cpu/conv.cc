// Convolution and its two gradients are the same loops over (input, filter, output), and differ
// only in which of the three they add to. All are channels-last, so the inner loop is contiguous.
#include "impl/kernels/conv_grad_kernels.h"
#include "impl/kernels/conv_kernels.h"
#include "wide.h"

namespace phi {
namespace {

// One spatial axis. Convolutions of a lower rank get leading axes of size 1.
struct Axis {
  int64_t input = 1, output = 1, window = 1, stride = 1, dilation = 1, pad = 0;

  // Calls `visit(tap, input position)` for each tap of a window that lies on a real element.
  template <typename Visitor>
  void ForEachTap(int64_t position, Visitor&& visit) const {
    for (int64_t tap = 0; tap < window; ++tap) {
      const int64_t source = position * stride - pad + tap * dilation;
      if (source >= 0 && source < input) visit(tap, source);
    }
  }
};

// Calls `visit(input offset, filter offset, output offset)` for each run of input channels that
// meets a run of the filter in one output element. Threads share out the output channels, or with
// `split_samples` the samples, so that no two add to one element.
template <typename Visitor>
void ForEachProduct(const ConvGeometry& g, bool split_samples, Visitor&& visit) {
  if (product(g.input) == 0 || product(g.output) == 0) return;
  Axis axes[3];
  for (int i = 0; i < g.spatial_rank(); ++i) {
    axes[3 - g.spatial_rank() + i] = {g.input[i + 2], g.output[i + 2], g.filter[i + 2],
                                      g.strides[i],   g.dilations[i],  g.pad_before[i]};
  }
  const Axis &d = axes[0], &h = axes[1], &w = axes[2];
  const int64_t samples = g.input[0], channels = g.output[1], run = g.filter[1];
  const int64_t positions = d.output * h.output * w.output, taps = d.window * h.window * w.window;
  const int64_t per_group = channels / g.groups;

  const auto visit_window = [&](int64_t n, int64_t p, int64_t first_channel, int64_t last_channel) {
    d.ForEachTap(p / w.output / h.output, [&](int64_t kd, int64_t z) {
      h.ForEachTap(p / w.output % h.output, [&](int64_t kh, int64_t y) {
        w.ForEachTap(p % w.output, [&](int64_t kw, int64_t x) {
          const int64_t pixel = ((n * d.input + z) * h.input + y) * w.input + x;
          const int64_t tap = (kd * h.window + kh) * w.window + kw;
          for (int64_t c = first_channel; c < last_channel; ++c) {
            visit(pixel * g.input[1] + c / per_group * run, (c * taps + tap) * run,
                  (n * positions + p) * channels + c);
          }
        });
      });
    });
  };
  ParallelFor(split_samples ? samples : channels, positions, [&](int64_t begin, int64_t end) {
    for (int64_t n = split_samples ? begin : 0; n < (split_samples ? end : samples); ++n) {
      for (int64_t p = 0; p < positions; ++p) {
        visit_window(n, p, split_samples ? 0 : begin, split_samples ? channels : end);
      }
    }
  });
}

}  // namespace

template <>
DenseTensor ConvForward(const CPUContext& dev_ctx, const ConvGeometry& g, const DenseTensor& input,
                        const DenseTensor& filter, const Epilogue& epilogue) {
  const DDim order = ChannelsLastOrder(input.rank());
  const DenseTensor image = Widen(dev_ctx, input, order), weights = Widen(dev_ctx, filter, order);
  DenseTensor result = WideZeros(dev_ctx, g.output, order);
  const double *x = image.data<double>(), *w = weights.data<double>();
  double* y = result.data<double>();
  ForEachProduct(g, /*split_samples=*/false, [&](int64_t in, int64_t tap, int64_t out) {
    double sum = 0;
    for (int64_t i = 0; i < g.filter[1]; ++i) sum += x[in + i] * w[tap + i];
    y[out] += sum;
  });
  return Narrow(dev_ctx, ApplyEpilogue(dev_ctx, result, epilogue), input.dtype(),
                g.format.CallOrder(input.rank()));
}

template <>
DenseTensor ConvInputGrad(const CPUContext& dev_ctx, const ConvGeometry& g,
                          const DenseTensor& filter, const DenseTensor& out_grad) {
  const DDim order = ChannelsLastOrder(filter.rank());
  const DenseTensor weights = Widen(dev_ctx, filter, order), grad = Widen(dev_ctx, out_grad, order);
  DenseTensor result = WideZeros(dev_ctx, g.input, order);
  const double *w = weights.data<double>(), *dy = grad.data<double>();
  double* dx = result.data<double>();
  ForEachProduct(g, /*split_samples=*/true, [&](int64_t in, int64_t tap, int64_t out) {
    for (int64_t i = 0; i < g.filter[1]; ++i) dx[in + i] += dy[out] * w[tap + i];
  });
  return Narrow(dev_ctx, result, filter.dtype(), g.format.CallOrder(filter.rank()));
}

template <>
DenseTensor ConvFilterGrad(const CPUContext& dev_ctx, const ConvGeometry& g,
                           const DenseTensor& input, const DenseTensor& out_grad) {
  const DDim order = ChannelsLastOrder(input.rank());
  const DenseTensor image = Widen(dev_ctx, input, order), grad = Widen(dev_ctx, out_grad, order);
  DenseTensor result = WideZeros(dev_ctx, g.filter, order);
  const double *x = image.data<double>(), *dy = grad.data<double>();
  double* dw = result.data<double>();
  ForEachProduct(g, /*split_samples=*/false, [&](int64_t in, int64_t tap, int64_t out) {
    for (int64_t i = 0; i < g.filter[1]; ++i) dw[tap + i] += dy[out] * x[in + i];
  });
  return Narrow(dev_ctx, result, input.dtype());
}

}  // namespace phi

PHI_REGISTER(module) {
  using namespace phi;
  RegisterHostConvKernels<CPUContext, float, double>(module, DataLayout::STRIDED);
  RegisterConvGradKernels<CPUContext, float, double>(module, DataLayout::STRIDED, KeepDefaults);
}
