#include "impl/host/quantization.h"

#include <string_view>

#include "impl/host/conversions.h"
#include "impl/host/fused_activation.h"
#include "impl/host/simd.h"
#include "phi/infermeta/precision.h"
#include "phi/ops/extras.h"

namespace phi::inline rt {
namespace {

// This many doubles, a few times over, stay in the first-level cache.
constexpr int64_t kBlock = 512;

using BlockStep = std::function<void(double* values, int64_t first, int64_t count)>;

// Takes `from` to `to` through `step`, `block` doubles at a time.
void ThroughDoubles(const DenseTensor& from, DenseTensor& to, int64_t block,
                    const BlockStep& step) {
  ParallelFor((from.numel() + block - 1) / block, 4 * block, [&](int64_t begin, int64_t end) {
    std::vector<double> values(block);
    for (int64_t first = begin * block; first < end * block; first += block) {
      const int64_t count = std::min(block, from.numel() - first);
      LoadDoubles(from, first, count, values.data());
      step(values.data(), first, count);
      StoreDoubles(values.data(), first, count, to);
    }
  });
}

const simd::QuantizationLoops& Loops() { return *simd::BestLoops().quantization; }

void ActivateBlock(const Activation& activation, double* values, int64_t count) {
  const auto [kind, alpha, beta] = activation;
  if (kind == Activation::kClip || kind == Activation::kRelu) {
    Loops().clamp(values, count, alpha, kind == Activation::kClip ? beta : INFINITY);
  } else if (kind) {
    for (int64_t i = 0; i < count; ++i) values[i] = Activate(activation, values[i]);
  }
}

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
  ThroughDoubles(from, to, kBlock, [&](double* values, int64_t, int64_t count) {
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
    ThroughDoubles(from, to, kBlock, [&](double* values, int64_t first, int64_t count) {
      for (int64_t done = 0, length; done < count; done += length) {
        length = std::min(run - (first + done) % run, count - done);
        const float scale = scales[(first + done) / run % channels];
        Loops().map_as_floats(values + done, length, 0, scale, 0);
      }
    });
  };
  return Converted(dev_ctx, x, DataType::INT8, variant + axis, quantize);
}

DenseTensor Rescaled(const DeviceContext& dev_ctx, const DenseTensor& sums, int64_t channels,
                     const Epilogue& epilogue, DataType dtype) {
  const std::vector<float>& weight_scales = dev_ctx.GetDnnAttr(extra::Scale_weights);
  const double input_scale = dev_ctx.GetDnnAttr(extra::Scale_in);
  const double residual_scale = dev_ctx.GetDnnAttr(extra::Scale_in_eltwise);
  const double output_scale = IsQuantized(dtype) ? dev_ctx.GetDnnAttr(extra::Scale_out) : 1;

  // Whole pixels, so that every block meets the same divisors and biases.
  const int64_t block = std::max<int64_t>(kBlock / channels, 1) * channels;
  std::vector<double> divisors(block), biases(block);
  for (int64_t c = 0; c < channels; ++c) {
    const double scale = weight_scales[weight_scales.size() > 1 ? c : 0];
    // Paddle gives a channel of zeros the scale 0.
    divisors[c] = scale == 0 ? INFINITY : input_scale * scale;
  }
  if (const DenseTensor* bias = epilogue.bias) {
    LoadDoubles(bias->is_contiguous() ? *bias : dev_ctx.ToRowMajor(*bias), 0, channels,
                biases.data());
  }
  for (int64_t i = channels; i < block; ++i) {
    divisors[i] = divisors[i - channels];
    biases[i] = biases[i - channels];
  }

  DenseTensor result = dev_ctx.Empty({dtype, sums.dims()}, sums.AxisOrder());
  ThroughDoubles(sums, result, block, [&](double* values, int64_t first, int64_t count) {
    // A product with the reciprocal would round some exact halves the wrong way.
    Loops().divide_and_add(values, count, divisors.data(), biases.data());
    for (int64_t done = 0; epilogue.residual && done < count; done += kBlock) {
      double buffer[kBlock];
      const int64_t length = std::min(kBlock, count - done);
      LoadDoubles(*epilogue.residual, first + done, length, buffer);
      Loops().add_divided(values + done, length, buffer, residual_scale);
    }
    ActivateBlock(epilogue.activation, values, count);
    Loops().multiply(values, count, output_scale);
  });
  return result;
}

}  // namespace phi::inline rt
