#include <cmath>
#include <numeric>

#include "impl/kernels/softmax_kernels.h"
#include "wide.h"

namespace phi {
namespace {

// Calls `compute(offset of the row, its length, the result's row)` for each row of `matrix`.
template <typename Compute>
DenseTensor MapRows(const CPUContext& dev_ctx, const MetaTensor& matrix, Compute&& compute) {
  DenseTensor result = dev_ctx.Empty({DataType::FLOAT64, matrix.dims()});
  const int64_t length = matrix.dims()[1];
  ParallelFor(matrix.dims()[0], length * 10, [&](int64_t begin, int64_t end) {
    for (int64_t row = begin; row < end; ++row) {
      compute(row * length, length, result.data<double>() + row * length);
    }
  });
  return Narrow(dev_ctx, result, matrix.dtype());
}

}  // namespace

// A NaN, a +inf (inf - inf) or a row of -inf makes the sum NaN, and with it the whole row.
template <>
DenseTensor SoftmaxRows(const CPUContext& dev_ctx, SoftmaxKind kind, const DenseTensor& x) {
  const DenseTensor wide = Widen(dev_ctx, x);
  return MapRows(dev_ctx, x, [&](int64_t offset, int64_t length, double* out) {
    const double* row = wide.data<double>() + offset;
    const int64_t top = std::max_element(row, row + length) - row;
    const double largest = row[top];
    // The sum less the largest term, which is 1, keeps the digits of a logarithm near 0.
    double excess = 0;
    for (int64_t i = 0; i < length; ++i) {
      out[i] = std::exp(row[i] - largest);
      excess += i == top ? out[i] - 1 : out[i];
    }
    const double sum = 1 + excess, log_sum = std::log1p(excess);
    for (int64_t i = 0; i < length; ++i) {
      out[i] = kind == SoftmaxKind::kLog ? row[i] - largest - log_sum : out[i] / sum;
    }
  });
}

template <>
DenseTensor SoftmaxRowsGrad(const CPUContext& dev_ctx, SoftmaxKind kind, const DenseTensor& out,
                            const DenseTensor& out_grad) {
  const DenseTensor wide_out = Widen(dev_ctx, out), wide_grad = Widen(dev_ctx, out_grad);
  return MapRows(dev_ctx, out, [&](int64_t offset, int64_t length, double* dx) {
    const double *y = wide_out.data<double>() + offset, *dy = wide_grad.data<double>() + offset;
    if (kind == SoftmaxKind::kLog) {
      const double sum = std::accumulate(dy, dy + length, 0.0);
      for (int64_t i = 0; i < length; ++i) dx[i] = dy[i] - std::exp(y[i]) * sum;
    } else {
      const double dot = std::inner_product(y, y + length, dy, 0.0);
      for (int64_t i = 0; i < length; ++i) dx[i] = y[i] * (dy[i] - dot);
    }
  });
}

}  // namespace phi

PD_REGISTER_KERNEL(softmax, CPU, STRIDED, phi::SoftmaxKernel, float, double) {}
PD_REGISTER_KERNEL(softmax_grad, CPU, STRIDED, phi::SoftmaxGradKernel, float, double) {}
PD_REGISTER_KERNEL(log_softmax, CPU, STRIDED, phi::LogSoftmaxKernel, float, double) {}
PD_REGISTER_KERNEL(log_softmax_grad, CPU, STRIDED, phi::LogSoftmaxGradKernel, float, double) {}
