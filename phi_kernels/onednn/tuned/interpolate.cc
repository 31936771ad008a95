// By hand: oneDNN's resampling knows only half-pixel positions, which are not Paddle's default.
#include "impl/host/simd.h"
#include "impl/kernels/interpolate_kernels.h"
#include "onednn/backend.h"

namespace phi {
namespace {

// Calls `run(line, first, last)` for pieces of the result's lines, which the threads share.
template <typename Run>
void ForEachPiece(const DDim& result, Run run) {
  const int64_t size = result[1];
  ParallelFor(result[0] * size, result[2], [&](int64_t begin, int64_t end) {
    for (int64_t line = begin / size; line * size < end; ++line) {
      run(line, std::max<int64_t>(begin - line * size, 0), std::min(end - line * size, size));
    }
  });
}

template <typename T>
void Pick(const Taps& taps, const DenseTensor& x, DenseTensor& result) {
  const int64_t length = x.dims()[1], inner = x.dims()[2], size = taps.size();
  const Taps::Tap* tap = taps.taps.data();
  ForEachPiece(result.dims(), [&, inner, tap](int64_t line, int64_t first, int64_t last) {
    const T* in = static_cast<const T*>(x.raw_data()) + line * length * inner;
    T* out = static_cast<T*>(result.raw_data()) + line * size * inner;
    if (inner == 1) {
      for (int64_t i = first; i < last; ++i) out[i] = in[tap[i].source];
      return;
    }
    for (int64_t i = first; i < last; ++i) {
      std::copy_n(in + tap[i].source * inner, inner, out + i * inner);
    }
  });
}

void Mix(const Taps& taps, const DenseTensor& x, DenseTensor& result) {
  const int64_t length = x.dims()[1], inner = x.dims()[2], size = taps.size();
  using Tap = simd::WeightedSource;
  static_assert(sizeof(Tap) == sizeof(Taps::Tap) &&
                offsetof(Tap, source) == offsetof(Taps::Tap, source) &&
                offsetof(Tap, weight) == offsetof(Taps::Tap, weight));
  const auto mix = simd::BestLoops().resample->mix;
  const auto* tap = reinterpret_cast<const Tap*>(taps.taps.data());
  const int64_t* starts = taps.starts.data();
  const float* values = x.data<float>();
  float* mixed = result.data<float>();
  ForEachPiece(result.dims(), [=](int64_t line, int64_t first, int64_t last) {
    mix(tap, starts, {first, last}, values + line * length * inner, inner,
        mixed + line * size * inner);
  });
}

}  // namespace

template <>
DenseTensor ResampleAxis(const OneDNNContext& dev_ctx, const Taps& taps, const DenseTensor& x) {
  DenseTensor result = dev_ctx.Empty({x.dtype(), {x.dims()[0], taps.size(), x.dims()[2]}});
  if (!taps.picks) {
    Mix(taps, x, result);
  } else if (x.dtype() == DataType::FLOAT32) {
    Pick<float>(taps, x, result);
  } else {
    Pick<uint8_t>(taps, x, result);
  }
  return result;
}

}  // namespace phi

PD_REGISTER_KERNEL(nearest_interp, OneDNN, ONEDNN, phi::NearestInterpKernel, float, int8_t,
                   uint8_t) {
  kernel->SetName("loop");
}
PD_REGISTER_KERNEL(resize, OneDNN, ONEDNN, phi::ResizeKernel, float, int8_t, uint8_t) {
  kernel->SetName("loop");
}
PD_REGISTER_KERNEL(bicubic_interp, OneDNN, ONEDNN, phi::BicubicInterpKernel, float) {
  kernel->SetName("loop");
}
PD_REGISTER_KERNEL(bilinear_interp, OneDNN, ONEDNN, phi::BilinearInterpKernel, float) {
  kernel->SetName("loop");
}
PD_REGISTER_KERNEL(linear_interp, OneDNN, ONEDNN, phi::LinearInterpKernel, float) {
  kernel->SetName("loop");
}
PD_REGISTER_KERNEL(trilinear_interp, OneDNN, ONEDNN, phi::TrilinearInterpKernel, float) {
  kernel->SetName("loop");
}
PD_REGISTER_KERNEL(bicubic_interp_grad, OneDNN, ONEDNN, phi::BicubicInterpGradKernel, float) {
  kernel->SetName("loop");
}
PD_REGISTER_KERNEL(bilinear_interp_grad, OneDNN, ONEDNN, phi::BilinearInterpGradKernel, float) {
  kernel->SetName("loop");
}
PD_REGISTER_KERNEL(linear_interp_grad, OneDNN, ONEDNN, phi::LinearInterpGradKernel, float) {
  kernel->SetName("loop");
}
PD_REGISTER_KERNEL(nearest_interp_grad, OneDNN, ONEDNN, phi::NearestInterpGradKernel, float) {
  kernel->SetName("loop");
}
PD_REGISTER_KERNEL(trilinear_interp_grad, OneDNN, ONEDNN, phi::TrilinearInterpGradKernel, float) {
  kernel->SetName("loop");
}
PD_REGISTER_KERNEL(resize_grad, OneDNN, ONEDNN, phi::ResizeGradKernel, float) {
  kernel->SetName("loop");
}
