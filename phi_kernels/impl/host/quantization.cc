#include "impl/host/quantization.h"

#include <cmath>
#include <string_view>

#include "impl/host/conversions.h"
#include "impl/host/simd.h"
#include "phi/infermeta/precision.h"
#include "phi/ops/extras.h"

namespace phi::inline rt {
namespace {

// This many doubles, a few times over, stay in the first-level cache.
constexpr int64_t kBlock = 512;

using BlockStep = std::function<void(double* values, int64_t first, int64_t count)>;

// Takes `from` to `to` through `step`, kBlock doubles at a time.
void ThroughDoubles(const DenseTensor& from, DenseTensor& to, const BlockStep& step) {
  ParallelFor((from.numel() + kBlock - 1) / kBlock, 4 * kBlock, [&](int64_t begin, int64_t end) {
    std::vector<double> values(kBlock);
    for (int64_t first = begin * kBlock; first < end * kBlock; first += kBlock) {
      const int64_t count = std::min(kBlock, from.numel() - first);
      LoadDoubles(from, first, count, values.data());
      step(values.data(), first, count);
      StoreDoubles(values.data(), first, count, to);
    }
  });
}

const simd::QuantizationLoops& Loops() { return *simd::BestLoops().quantization; }

}  // namespace

DenseTensor Requantized(const DeviceContext& dev_ctx, const DenseTensor& x,
                        const ScaleAndShift& map, DataType dtype) {
  const DenseTensor from = x.is_dense() ? x : dev_ctx.ToRowMajor(x);
  DenseTensor to = dev_ctx.Empty({dtype, x.dims()}, from.AxisOrder());
  const float before = map.shift_in, scale = map.multiplier / map.divisor, after = map.shift_out;
  // What the way through doubles does, in one pass.
  if (x.dtype() == DataType::FLOAT32 && IsQuantized(dtype)) {
    ParallelFor(x.numel(), 1, [&](int64_t begin, int64_t end) {
      const float* values = from.data<float>() + begin;
      if (dtype == DataType::INT8) {
        Loops().int8.quantize(values, end - begin, before, scale, after, to.data<int8_t>() + begin);
      } else {
        Loops().uint8.quantize(values, end - begin, before, scale, after,
                               to.data<uint8_t>() + begin);
      }
    });
    return to;
  }
  ThroughDoubles(from, to, [&](double* values, int64_t, int64_t count) {
    if (x.dtype() == DataType::FLOAT32) {
      Loops().map_as_floats(values, count, before, scale, after);
    } else {
      Loops().map(values, count, map.shift_in, map.multiplier, map.divisor, map.shift_out);
    }
  });
  return to;
}

DenseTensor Quantized(const DeviceContext& dev_ctx, const DenseTensor& x,
                      const std::vector<float>& scales, int axis) {
  if (IsQuantized(x.dtype())) return x;
  if (Trace* trace = dev_ctx.trace()) trace->transforms.push_back(StrCat(x, ": quantized to int8"));
  const size_t variant = std::hash<std::string_view>()(
      {reinterpret_cast<const char*>(scales.data()), scales.size() * sizeof(float)});
  const auto quantize = [&](const DenseTensor& from, DenseTensor& to) {
    const int64_t channels = std::ssize(scales);
    const int64_t run = channels > 1 ? from.strides()[axis] : from.numel();
    ThroughDoubles(from, to, [&](double* values, int64_t first, int64_t count) {
      for (int64_t done = 0, length; done < count; done += length) {
        length = std::min(run - (first + done) % run, count - done);
        const float scale = scales[(first + done) / run % channels];
        Loops().map_as_floats(values + done, length, 0, scale, 0);
      }
    });
  };
  return Converted(dev_ctx, x, DataType::INT8, variant + axis, quantize);
}

Rescaling RescalingByExtras(const DeviceContext& dev_ctx, int64_t channels,
                            const Epilogue& epilogue, DataType dtype) {
  const std::vector<float>& weight_scales = dev_ctx.GetDnnAttr(extra::Scale_weights);
  const double input_scale = dev_ctx.GetDnnAttr(extra::Scale_in);
  Rescaling rescaling(dtype, channels);
  for (int64_t c = 0; c < channels; ++c) {
    const double scale = weight_scales[weight_scales.size() > 1 ? c : 0];
    // Paddle gives a channel of zeros the scale 0.
    rescaling.divisors[c] = scale == 0 ? INFINITY : input_scale * scale;
  }
  if (epilogue.bias) rescaling.SetBiases(dev_ctx, *epilogue.bias);
  if (epilogue.residual) rescaling.residual = *epilogue.residual;
  rescaling.residual_grid.divisor = dev_ctx.GetDnnAttr(extra::Scale_in_eltwise);
  rescaling.activation = epilogue.activation;
  rescaling.grid = {.dtype = dtype, .divisor = dev_ctx.GetDnnAttr(extra::Scale_out)};
  return rescaling;
}

}  // namespace phi::inline rt
