// By hand: oneDNN's resampling knows only half-pixel positions, which are not Paddle's default.
#include "impl/kernels/interpolate_kernels.h"
#include "onednn/backend.h"
#include "onednn/tuned/vectorized.h"

namespace phi {
namespace {

// Calls `run(line, first, last)` for pieces of the result's lines, which the threads share.
template <typename Run>
void ForEachPiece(const DDim& result, Run run) {
  const int64_t size = result[1];
  onednn::VectorizedFor(result[0] * size, result[2], [&](int64_t begin, int64_t end) {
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

// In float64, as for the gradient of a large enlargement.
void MixManyRows(const Taps::Tap* first, const Taps::Tap* end, const float* in, int64_t inner,
                 float* out) {
  constexpr int64_t kColumns = 256;
  double sums[kColumns];
  for (int64_t column = 0; column < inner; column += kColumns) {
    const int64_t width = std::min(kColumns, inner - column);
    std::fill_n(sums, width, 0.0);
    for (const Taps::Tap* tap = first; tap < end; ++tap) {
      const float* row = in + tap->source * inner + column;
      for (int64_t j = 0; j < width; ++j) sums[j] += tap->weight * row[j];
    }
    std::copy_n(sums, width, out + column);
  }
}

// Adds up to two taps at a time, so that a linear filter writes each element once.
void MixRows(const Taps::Tap* tap, const Taps::Tap* end, const float* in, int64_t inner,
             float* __restrict out) {
  constexpr int64_t kLongestFloat32Sum = 32;
  if (end - tap > kLongestFloat32Sum) return MixManyRows(tap, end, in, inner, out);
  if (end - tap >= 2) {
    const float *a = in + tap[0].source * inner, *b = in + tap[1].source * inner;
    const float u = tap[0].weight, v = tap[1].weight;
    for (int64_t j = 0; j < inner; ++j) out[j] = u * a[j] + v * b[j];
    tap += 2;
  } else {
    std::fill_n(out, inner, 0.f);
  }
  for (; tap < end; ++tap) {
    const float *a = in + tap->source * inner, u = tap->weight;
    for (int64_t j = 0; j < inner; ++j) out[j] += u * a[j];
  }
}

void Mix(const Taps& taps, const DenseTensor& x, DenseTensor& result) {
  const int64_t length = x.dims()[1], inner = x.dims()[2], size = taps.size();
  const Taps::Tap* tap = taps.taps.data();
  const int64_t* starts = taps.starts.data();
  const float* values = x.data<float>();
  float* mixed = result.data<float>();
  ForEachPiece(result.dims(), [=](int64_t line, int64_t first, int64_t last) {
    const float* in = values + line * length * inner;
    float* out = mixed + line * size * inner;
    if (inner > 1) {
      for (int64_t i = first; i < last; ++i) {
        MixRows(tap + starts[i], tap + starts[i + 1], in, inner, out + i * inner);
      }
      return;
    }
    for (int64_t i = first; i < last; ++i) {
      const Taps::Tap *t = tap + starts[i], *end = tap + starts[i + 1];
      if (end - t == 2) {
        out[i] = t[0].weight * in[t[0].source] + t[1].weight * in[t[1].source];
        continue;
      }
      double sum = 0;
      for (; t < end; ++t) sum += t->weight * in[t->source];
      out[i] = sum;
    }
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
