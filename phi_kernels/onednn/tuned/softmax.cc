// By hand: oneDNN's softmax adds up in float32, and marks only the NaN itself in a row.
#include <cmath>
#include <functional>

#include "impl/blocks/elementwise_map.h"
#include "impl/host/simd.h"
#include "impl/kernels/softmax_kernels.h"
#include "onednn/backend.h"
#include "onednn/tuned/softmax_rows.h"
#include "onednn/tuned/vectorized.h"

namespace phi {
namespace {

// Calls `visit(offset of the row, its length)` for each row of `matrix`.
template <typename Visitor>
void ForEachRow(const MetaTensor& matrix, Visitor visit) {
  const int64_t length = matrix.dims()[1];
  onednn::VectorizedFor(matrix.dims()[0], 2 * length, [&](int64_t begin, int64_t end) {
    for (int64_t row = begin; row < end; ++row) visit(row * length, length);
  });
}

template <typename Term>
double Sum(int64_t count, Term term) {
  return onednn::Fold(count, 0.0, term, std::plus<double>());
}

DenseTensor Exp(const OneDNNContext& dev_ctx, const DenseTensor& x) {
  return Map(dev_ctx, {Function::exp}, {&x}, x);
}

// A NaN, a +inf (inf - inf) or a row of -inf makes the sum NaN, and with it the whole row.
DenseTensor SoftmaxWithoutAvx2(const OneDNNContext& dev_ctx, bool log, const DenseTensor& x) {
  DenseTensor shifted = dev_ctx.Empty(x);
  const float* values = x.data<float>();
  float* distances = shifted.data<float>();
  ForEachRow(x, [=](int64_t at, int64_t length) {
    const auto value = [=](int64_t i) { return values[at + i]; };
    const float largest =
        onednn::Fold(length, -INFINITY, value, [](float a, float b) { return b > a ? b : a; });
    for (int64_t i = at; i < at + length; ++i) distances[i] = values[i] - largest;
  });
  DenseTensor result = Exp(dev_ctx, shifted);
  float* out = result.data<float>();
  ForEachRow(x, [=](int64_t at, int64_t length) {
    if (!log) {
      const float inverse = 1 / Sum(length, [=](int64_t i) { return out[at + i]; });
      for (int64_t i = at; i < at + length; ++i) out[i] *= inverse;
      return;
    }
    // The largest term is 1, beside which small ones would lose their digits.
    float* top = std::find(out + at, out + at + length, 1.f);
    if (top != out + at + length) *top = 0;
    const float log_sum = std::log1p(Sum(length, [=](int64_t i) { return out[at + i]; }));
    for (int64_t i = at; i < at + length; ++i) out[i] = distances[i] - log_sum;
  });
  return result;
}

}  // namespace

template <>
DenseTensor SoftmaxRows(const OneDNNContext& dev_ctx, SoftmaxKind kind, const DenseTensor& x) {
  const bool log = kind == SoftmaxKind::kLog;
  if (BestIsa() == Isa::kBaseline) return SoftmaxWithoutAvx2(dev_ctx, log, x);
  DenseTensor result = dev_ctx.Empty(x);
  simd::SoftmaxOfRows(x.data<float>(), result.data<float>(), x.dims()[0], x.dims()[1], log);
  return result;
}

template <>
DenseTensor SoftmaxRowsGrad(const OneDNNContext& dev_ctx, SoftmaxKind kind, const DenseTensor& out,
                            const DenseTensor& out_grad) {
  const bool log = kind == SoftmaxKind::kLog;
  DenseTensor result = log ? Exp(dev_ctx, out) : dev_ctx.Empty(out);
  const float *y = out.data<float>(), *dy = out_grad.data<float>();
  float* dx = result.data<float>();
  ForEachRow(out, [=](int64_t at, int64_t length) {
    if (log) {
      const float sum = Sum(length, [=](int64_t i) { return dy[at + i]; });
      for (int64_t i = at; i < at + length; ++i) dx[i] = dy[i] - dx[i] * sum;
    } else {
      const float dot = Sum(length, [=](int64_t i) { return y[at + i] * dy[at + i]; });
      for (int64_t i = at; i < at + length; ++i) dx[i] = y[i] * (dy[i] - dot);
    }
  });
  return result;
}

}  // namespace phi

PD_REGISTER_KERNEL(softmax, OneDNN, ONEDNN, phi::SoftmaxKernel, float) {}
PD_REGISTER_KERNEL(softmax_grad, OneDNN, ONEDNN, phi::SoftmaxGradKernel, float) {}
PD_REGISTER_KERNEL(log_softmax, OneDNN, ONEDNN, phi::LogSoftmaxKernel, float) {}
PD_REGISTER_KERNEL(log_softmax_grad, OneDNN, ONEDNN, phi::LogSoftmaxGradKernel, float) {}
