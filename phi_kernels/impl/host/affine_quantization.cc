#include "impl/host/affine_quantization.h"

#include <cmath>

#include "impl/host/rescaling.h"
#include "impl/host/simd.h"
#include "phi/infermeta/shapes.h"
#include "simd/integer_loops.h"

namespace phi::inline rt {
namespace {

const simd::AffineLoops& AffineLoops() { return *simd::BestLoops().integer->affine; }

DenseTensor WithoutGaps(const DeviceContext& dev_ctx, const DenseTensor& x) {
  return x.is_dense() ? x : dev_ctx.ToRowMajor(x);
}

// Calls `convert(first, count, parameters)` for runs that cover x, which has no gaps.
void ForEachRun(const DeviceContext& dev_ctx, const DenseTensor& x, const DenseTensor& scale,
                const DenseTensor* zero_point, int axis, DataType integers, auto convert) {
  if (x.numel() == 0) return;
  const bool is_uniform = scale.numel() == 1 && (!zero_point || zero_point->numel() == 1);
  if (!is_uniform) axis = ResolveAxis(axis, x.rank());
  const int64_t channels = is_uniform ? 1 : x.dims()[axis];
  const auto floats = [&](const DenseTensor* parameter) {
    if (!parameter) return std::vector<float>(channels);
    const std::vector<double> values = Spread(dev_ctx, *parameter, channels);
    return std::vector<float>(values.begin(), values.end());
  };
  const std::vector<float> scales = floats(&scale), zeros = floats(zero_point);
  const int64_t spacing = is_uniform ? x.numel() : x.strides()[axis];
  const bool varies = !is_uniform && spacing == 1;
  const int64_t run = varies ? channels : spacing;
  ParallelFor(x.numel(), 1, [&](int64_t begin, int64_t end) {
    for (int64_t first = begin, count; first < end; first += count) {
      count = std::min(run - first % run, end - first);
      const int64_t channel = first / spacing % channels;
      convert(first, count,
              simd::Affine{&scales[channel], &zeros[channel], varies, integers == DataType::INT8});
    }
  });
}

uint8_t* BytesOf(const DenseTensor& x) { return static_cast<uint8_t*>(x.raw_data()); }

// Of x and 0.
simd::Extremes ExtremesOf(const DenseTensor& x) {
  const int64_t parts = NumThreads();
  std::vector<simd::Extremes> found(parts);
  ParallelFor(parts, x.numel() / parts / 2, [&](int64_t begin, int64_t end) {
    const int64_t first = x.numel() * begin / parts, last = x.numel() * end / parts;
    found[begin] = AffineLoops().extremes(x.data<float>() + first, last - first);
  });
  simd::Extremes all;
  for (const auto& [lowest, highest, has_nan] : found) {
    all = {std::min(all.lowest, lowest), std::max(all.highest, highest), all.has_nan || has_nan};
  }
  return all;
}

}  // namespace

DenseTensor QuantizedAffine(const DeviceContext& dev_ctx, const DenseTensor& x,
                            const DenseTensor& scale, const DenseTensor& zero_point, int axis) {
  const DenseTensor from = WithoutGaps(dev_ctx, x);
  const DenseTensor to = dev_ctx.Empty({zero_point.dtype(), x.dims()}, from.AxisOrder());
  ForEachRun(dev_ctx, from, scale, &zero_point, axis, to.dtype(),
             [&](int64_t first, int64_t count, const simd::Affine& affine) {
               AffineLoops().quantize(from.data<float>() + first, count, affine,
                                      BytesOf(to) + first);
             });
  return to;
}

DenseTensor DequantizedAffine(const DeviceContext& dev_ctx, const DenseTensor& x,
                              const DenseTensor& scale, const DenseTensor* zero_point, int axis) {
  const DenseTensor from = WithoutGaps(dev_ctx, x);
  DenseTensor to = dev_ctx.Empty({DataType::FLOAT32, x.dims()}, from.AxisOrder());
  ForEachRun(dev_ctx, from, scale, zero_point, axis, x.dtype(),
             [&](int64_t first, int64_t count, const simd::Affine& affine) {
               AffineLoops().dequantize(BytesOf(from) + first, count, affine,
                                        to.data<float>() + first);
             });
  return to;
}

DenseTensor QuantizedDynamically(const DeviceContext& dev_ctx, const DenseTensor& x, float* scale,
                                 uint8_t* zero_point) {
  const DenseTensor from = WithoutGaps(dev_ctx, x);
  const auto [lowest, highest, has_nan] = ExtremesOf(from);
  *scale = has_nan ? NAN : lowest == highest ? 1 : (highest - lowest) / UINT8_MAX;
  // fmax makes 0 of a NaN.
  const float zero = std::rint(std::fmin(std::fmax(-lowest / *scale, 0.0f), 255.0f));
  *zero_point = static_cast<uint8_t>(zero);
  const DenseTensor to = dev_ctx.Empty({DataType::UINT8, x.dims()}, from.AxisOrder());
  ParallelFor(x.numel(), 1, [&](int64_t begin, int64_t end) {
    AffineLoops().quantize(from.data<float>() + begin, end - begin, {scale, &zero, false, false},
                           BytesOf(to) + begin);
  });
  return to;
}

}  // namespace phi::inline rt
