#include "impl/host/rescaling.h"

#include <cmath>

#include "impl/host/conversions.h"
#include "impl/host/fused_activation.h"
#include "phi/infermeta/precision.h"

namespace phi::inline rt {
namespace {

// This many doubles stay in the first-level cache.
constexpr int64_t kRescaledAtOnce = 512;

void Transform(double* values, auto count, auto function) {
  std::transform(values, values + count, values, function);
}

void ActivateAll(const Activation& activation, double* values, auto count) {
  if (activation.kind == Activation::kClip || activation.kind == Activation::kRelu) {
    const double low = activation.alpha,
                 high = activation.kind == Activation::kClip ? activation.beta : INFINITY;
    Transform(values, count, [=](double x) { return std::min(std::max(x, low), high); });
  } else if (activation.kind) {
    Transform(values, count, [&](double x) { return Activate(activation, x); });
  }
}

void StoreAll(const Rescaling& r, double* sums, auto count, int64_t channel, int64_t offset,
              DenseTensor& result) {
  if (r.dtype == DataType::INT32) {
    std::transform(sums, sums + count, result.data<int32_t>() + offset,
                   [](double sum) { return static_cast<int32_t>(static_cast<int64_t>(sum)); });
    return;
  }
  for (int64_t i = 0, c = channel; i < count; ++i, ++c) {
    sums[i] = sums[i] * r.multipliers[c] / r.divisors[c] + r.biases[c];
  }
  if (r.product) {
    Transform(sums, count, [on = *r.product](double x) { return on.Real(on.Nearest(x)); });
  }
  const auto add = [&, on = r.residual_grid](const auto* terms) {
    for (int64_t i = 0; i < count; ++i) sums[i] += on.Real(terms[offset + i]);
  };
  if (const DenseTensor& residual = r.residual; residual.initialized()) {
    residual.dtype() == DataType::UINT8  ? add(residual.data<uint8_t>())
    : residual.dtype() == DataType::INT8 ? add(residual.data<int8_t>())
                                         : add(residual.data<float>());
  }
  ActivateAll(r.activation, sums, count);
  if (!IsQuantized(r.dtype)) return StoreDoubles(sums, offset, count, result);
  std::transform(sums, sums + count, static_cast<uint8_t*>(result.raw_data()) + offset,
                 [on = r.grid](double x) {
                   const double integer = on.Nearest(x);
                   return static_cast<uint8_t>(static_cast<int>(std::isnan(integer) ? 0 : integer));
                 });
}

}  // namespace

void Rescaling::SetBiases(const DeviceContext& dev_ctx, const DenseTensor& bias) {
  LoadDoubles(bias.is_contiguous() ? bias : dev_ctx.ToRowMajor(bias), 0, channels(), biases.data());
}

void Rescaling::Store(double* sums, int64_t count, int64_t channel, int64_t offset,
                      DenseTensor& result) const {
  // A fast kernel asks for single results. For a constant count, the compiler leaves out the loops.
  count == 1 ? StoreAll(*this, sums, std::integral_constant<int64_t, 1>(), channel, offset, result)
             : StoreAll(*this, sums, count, channel, offset, result);
}

DenseTensor Rescaled(const DeviceContext& dev_ctx, const DenseTensor& sums,
                     const Rescaling& rescaling) {
  DenseTensor result = dev_ctx.Empty({rescaling.dtype, sums.dims()}, sums.AxisOrder());
  ParallelFor(sums.numel(), 8, [&](int64_t begin, int64_t end) {
    double values[kRescaledAtOnce];
    for (int64_t first = begin, count; first < end; first += count) {
      const int64_t channel = first % rescaling.channels();
      count = std::min({kRescaledAtOnce, end - first, rescaling.channels() - channel});
      LoadDoubles(sums, first, count, values);
      rescaling.Store(values, count, channel, first, result);
    }
  });
  return result;
}

std::vector<double> Spread(const DeviceContext& dev_ctx, const DenseTensor& parameter,
                           int64_t count) {
  if (parameter.numel() == 1) {
    double value;
    LoadDoubles(parameter, 0, 1, &value);
    return std::vector<double>(count, value);
  }
  std::vector<double> values(count);
  LoadDoubles(parameter.is_contiguous() ? parameter : dev_ctx.ToRowMajor(parameter), 0, count,
              values.data());
  return values;
}

}  // namespace phi::inline rt
