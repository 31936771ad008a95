#include "impl/host/rescaling.h"

#include "impl/host/conversions.h"
#include "impl/host/fused_activation.h"
#include "phi/infermeta/precision.h"

namespace phi::inline rt {
namespace {

// This many doubles, twice over, stay in the first-level cache.
constexpr int64_t kRescaledAtOnce = 512;

void Transform(double* values, int64_t count, auto function) {
  std::transform(values, values + count, values, function);
}

void ActivateAll(const Activation& activation, double* values, int64_t count) {
  if (activation.kind == Activation::kClip || activation.kind == Activation::kRelu) {
    const double low = activation.alpha,
                 high = activation.kind == Activation::kClip ? activation.beta : INFINITY;
    Transform(values, count, [=](double x) { return std::min(std::max(x, low), high); });
  } else if (activation.kind) {
    Transform(values, count, [&](double x) { return Activate(activation, x); });
  }
}

}  // namespace

void Rescaling::SetBiases(const DeviceContext& dev_ctx, const DenseTensor& bias) {
  LoadDoubles(bias.is_contiguous() ? bias : dev_ctx.ToRowMajor(bias), 0, channels(), biases.data());
}

void Rescaling::Store(double* sums, int64_t count, int64_t channel, int64_t offset,
                      DenseTensor& result) const {
  if (dtype == DataType::INT32) {
    std::transform(sums, sums + count, result.data<int32_t>() + offset,
                   [](double sum) { return static_cast<int32_t>(static_cast<int64_t>(sum)); });
    return;
  }
  for (int64_t i = 0, c = channel; i < count; ++i, ++c) {
    sums[i] = sums[i] * multipliers[c] / divisors[c] + biases[c];
  }
  if (product) Transform(sums, count, [on = *product](double x) { return on.Real(on.Nearest(x)); });
  for (int64_t done = 0; residual.initialized() && done < count; done += kRescaledAtOnce) {
    double terms[kRescaledAtOnce];
    const int64_t length = std::min(kRescaledAtOnce, count - done);
    LoadDoubles(residual, offset + done, length, terms);
    const Grid on = residual_grid;
    for (int64_t i = 0; i < length; ++i) sums[done + i] += on.Real(terms[i]);
  }
  ActivateAll(activation, sums, count);
  if (IsQuantized(dtype)) Transform(sums, count, [on = grid](double x) { return on.Nearest(x); });
  StoreDoubles(sums, offset, count, result);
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
