#include "impl/kernels/interpolate_kernels.h"
#include "wide.h"

namespace phi {

template <>
DenseTensor ResampleAxis(const CPUContext& dev_ctx, const Taps& taps, const DenseTensor& x) {
  const int64_t outer = x.dims()[0], length = x.dims()[1], inner = x.dims()[2];
  if (taps.picks) {
    // By bytes, since a double would not hold every int64.
    DenseTensor picked = dev_ctx.Empty({x.dtype(), {outer, taps.size(), inner}});
    const int64_t run = inner * SizeOf(x.dtype());
    const auto* in = static_cast<const std::byte*>(x.raw_data());
    auto* out = static_cast<std::byte*>(picked.raw_data());
    for (int64_t line = 0; line < outer; ++line, in += length * run) {
      for (const Taps::Tap& tap : taps.taps) out = std::copy_n(in + tap.source * run, run, out);
    }
    return picked;
  }
  DenseTensor result = WideZeros(dev_ctx, {outer, taps.size(), inner});
  const DenseTensor wide = Widen(dev_ctx, x);
  double* out = result.data<double>();
  for (int64_t line = 0; line < outer; ++line) {
    for (int64_t i = 0; i < taps.size(); ++i, out += inner) {
      for (int64_t t = taps.starts[i]; t < taps.starts[i + 1]; ++t) {
        const auto [source, weight] = taps.taps[t];
        const double* in = wide.data<double>() + (line * length + source) * inner;
        for (int64_t j = 0; j < inner; ++j) out[j] += weight * in[j];
      }
    }
  }
  return Narrow(dev_ctx, result, x.dtype());
}

}  // namespace phi

PD_REGISTER_KERNEL(nearest_interp, CPU, STRIDED, phi::NearestInterpKernel, uint8_t, int8_t, int32_t,
                   int64_t, float, double) {}
PD_REGISTER_KERNEL(resize, CPU, STRIDED, phi::ResizeKernel, uint8_t, int8_t, int32_t, int64_t,
                   float, double) {}
PD_REGISTER_KERNEL(bicubic_interp, CPU, STRIDED, phi::BicubicInterpKernel, float, double) {}
PD_REGISTER_KERNEL(bilinear_interp, CPU, STRIDED, phi::BilinearInterpKernel, float, double) {}
PD_REGISTER_KERNEL(linear_interp, CPU, STRIDED, phi::LinearInterpKernel, float, double) {}
PD_REGISTER_KERNEL(trilinear_interp, CPU, STRIDED, phi::TrilinearInterpKernel, float, double) {}
PD_REGISTER_KERNEL(bicubic_interp_grad, CPU, STRIDED, phi::BicubicInterpGradKernel, float, double) {
}
PD_REGISTER_KERNEL(bilinear_interp_grad, CPU, STRIDED, phi::BilinearInterpGradKernel, float,
                   double) {}
PD_REGISTER_KERNEL(linear_interp_grad, CPU, STRIDED, phi::LinearInterpGradKernel, float, double) {}
PD_REGISTER_KERNEL(nearest_interp_grad, CPU, STRIDED, phi::NearestInterpGradKernel, float, double) {
}
PD_REGISTER_KERNEL(trilinear_interp_grad, CPU, STRIDED, phi::TrilinearInterpGradKernel, float,
                   double) {}
PD_REGISTER_KERNEL(resize_grad, CPU, STRIDED, phi::ResizeGradKernel, float, double) {}
