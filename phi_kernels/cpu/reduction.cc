#include <cmath>
#include <limits>

#include "impl/kernels/reduction_kernels.h"
#include "phi/ops/all.h"
#include "phi/ops/any.h"
#include "phi/ops/logsumexp.h"
#include "phi/ops/logsumexp_grad.h"
#include "phi/ops/prod.h"
#include "phi/ops/prod_grad.h"
#include "wide.h"
#include "wrapping.h"

namespace phi {
namespace {

template <typename Wide>
Wide Combine(ReduceOp op, Wide total, Wide value) {
  switch (op) {
    case ReduceOp::kMax:
      return value > total || value != value ? value : total;
    case ReduceOp::kMin:
      return value < total || value != value ? value : total;
    case ReduceOp::kProd:
      return WrappingProduct(total, value);
    default:
      return WrappingSum(total, value);
  }
}

template <typename Wide>
Wide Mean(const Wide* row, int64_t length) {
  // A sum of integers may not fit them, though their mean does.
  using Total = std::conditional_t<std::is_integral_v<Wide>, __int128, Wide>;
  Total total = length > 0 ? row[0] : 0;
  for (int64_t i = 1; i < length; ++i) total += row[i];
  return static_cast<Wide>(total / static_cast<Total>(length));
}

// `x` as row-major `dtype`, with the reduced axes moved to the end: a row for each result.
class ReducedRows {
 public:
  explicit ReducedRows(const Reduction& r) : count(product(r.kept)), length(r.count) {
    for (bool reduced : {false, true}) {
      for (int axis = 0; axis < r.input.size(); ++axis) {
        if (r.Reduces(axis) == reduced) order.push_back(axis);
      }
    }
  }
  DenseTensor CopyOf(const CPUContext& dev_ctx, const DenseTensor& x, DataType dtype) const {
    return Copy(dev_ctx, x, dtype, order);
  }

  int64_t count, length;
  DDim order;
};

template <typename Wide>
DenseTensor ReduceAs(const CPUContext& dev_ctx, ReduceOp op, const Reduction& r,
                     const DenseTensor& x) {
  const ReducedRows rows(r);
  const DenseTensor wide = rows.CopyOf(dev_ctx, x, kDataTypeOf<Wide>);
  DenseTensor result = dev_ctx.Empty({wide.dtype(), r.kept});
  for (int64_t i = 0; i < rows.count; ++i) {
    const Wide* row = wide.data<Wide>() + i * rows.length;
    if (op == ReduceOp::kMean) {
      result.data<Wide>()[i] = Mean(row, rows.length);
      continue;
    }
    Wide total = rows.length > 0 ? row[0] : op == ReduceOp::kProd;
    for (int64_t j = 1; j < rows.length; ++j) total = Combine(op, total, row[j]);
    result.data<Wide>()[i] = total;
  }
  return Copy(dev_ctx, result, x.dtype(), DDim::Axes(x.rank()));
}

// Every element or some element is true, as the smallest or the largest is.
void ReduceTruth(const CPUContext& dev_ctx, ReduceOp op, const DenseTensor& x,
                 const std::vector<int64_t>& axis, bool keepdim, DenseTensor* out) {
  if (x.numel() == 0) {
    *out = Full(dev_ctx, *out, op == ReduceOp::kMin);
    return;
  }
  ReduceInto(dev_ctx, op, Copy(dev_ctx, x, DataType::BOOL, x.AxisOrder()), axis, keepdim, out);
}

// Replaces each value by exp(value - shift), and returns the shift and the sum.
std::pair<double, double> Exponentiate(double* row, int64_t length) {
  double shift = length > 0 ? *std::max_element(row, row + length) : 0;
  if (!std::isfinite(shift)) shift = 0;
  double sum = 0;
  for (int64_t i = 0; i < length; ++i) sum += row[i] = std::exp(row[i] - shift);
  return {shift, sum};
}

// `derive(row, length)` replaces a row's values by the derivatives of its result.
DenseTensor ChainRule(const CPUContext& dev_ctx, const Reduction& r, const DenseTensor& x,
                      const DenseTensor& out_grad, void (*derive)(double*, int64_t)) {
  const ReducedRows rows(r);
  DenseTensor grad = rows.CopyOf(dev_ctx, x, DataType::FLOAT64);
  const DenseTensor dy = Widen(dev_ctx, out_grad);
  for (int64_t i = 0; i < rows.count; ++i) {
    double* row = grad.data<double>() + i * rows.length;
    derive(row, rows.length);
    for (int64_t j = 0; j < rows.length; ++j) row[j] *= dy.data<double>()[i];
  }
  return Narrow(dev_ctx, grad, x.dtype());
}

void DeriveProduct(double* row, int64_t length) {
  std::vector<double> after(length, 1);
  for (int64_t i = length - 1; i > 0; --i) after[i - 1] = after[i] * row[i];
  double before = 1;
  for (int64_t i = 0; i < length; ++i) before *= std::exchange(row[i], before * after[i]);
}

void DeriveLogsumexp(double* row, int64_t length) {
  const double sum = Exponentiate(row, length).second;
  for (int64_t i = 0; i < length; ++i) row[i] /= sum;
}

}  // namespace

template <>
DenseTensor Reduce(const CPUContext& dev_ctx, ReduceOp op, const Reduction& r,
                   const DenseTensor& x) {
  return IsFloating(x.dtype()) ? ReduceAs<double>(dev_ctx, op, r, x)
                               : ReduceAs<int64_t>(dev_ctx, op, r, x);
}

template <typename T, typename Context>
void ProdKernel(const Context& dev_ctx, const DenseTensor& x, const IntArray& axis, bool keepdim,
                bool reduce_all, DenseTensor* out) {
  ReduceInto(dev_ctx, ReduceOp::kProd, x, reduce_all ? IntArray() : axis, keepdim, out);
}

template <typename T, typename Context>
void ProdGradKernel(const Context& dev_ctx, const DenseTensor& x, const DenseTensor& /*out*/,
                    const DenseTensor& out_grad, const IntArray& axis, bool keepdim,
                    bool reduce_all, DenseTensor* x_grad) {
  const Reduction r(x.dims(), axis.GetData(), keepdim, reduce_all);
  *x_grad = ChainRule(dev_ctx, r, x, out_grad, DeriveProduct);
}

template <typename T, typename Context>
void AllKernel(const Context& dev_ctx, const DenseTensor& x, const std::vector<int64_t>& axis,
               bool keepdim, DenseTensor* out) {
  ReduceTruth(dev_ctx, ReduceOp::kMin, x, axis, keepdim, out);
}

template <typename T, typename Context>
void AnyKernel(const Context& dev_ctx, const DenseTensor& x, const std::vector<int64_t>& axis,
               bool keepdim, DenseTensor* out) {
  ReduceTruth(dev_ctx, ReduceOp::kMax, x, axis, keepdim, out);
}

template <typename T, typename Context>
void LogsumexpKernel(const Context& dev_ctx, const DenseTensor& x, const std::vector<int>& axis,
                     bool keepdim, bool reduce_all, DenseTensor* out) {
  const ReducedRows rows(Reduction(x.dims(), {axis.begin(), axis.end()}, keepdim, reduce_all));
  DenseTensor wide = rows.CopyOf(dev_ctx, x, DataType::FLOAT64);
  T* result = dev_ctx.template Alloc<T>(out);
  for (int64_t i = 0; i < rows.count; ++i) {
    const auto [shift, sum] = Exponentiate(wide.data<double>() + i * rows.length, rows.length);
    result[i] = shift + std::log(sum);
  }
}

template <typename T, typename Context>
void LogsumexpGradKernel(const Context& dev_ctx, const DenseTensor& x, const DenseTensor& /*out*/,
                         const DenseTensor& out_grad, const std::vector<int>& axis, bool keepdim,
                         bool reduce_all, DenseTensor* x_grad) {
  const Reduction r(x.dims(), {axis.begin(), axis.end()}, keepdim, reduce_all);
  *x_grad = ChainRule(dev_ctx, r, x, out_grad, DeriveLogsumexp);
}

}  // namespace phi

PD_REGISTER_KERNEL(sum, CPU, STRIDED, phi::SumKernel, bool, uint8_t, int8_t, int16_t, int32_t,
                   int64_t, float, double) {}
PD_REGISTER_KERNEL(max, CPU, STRIDED, phi::MaxKernel, bool, uint8_t, int8_t, int16_t, int32_t,
                   int64_t, float, double) {}
PD_REGISTER_KERNEL(min, CPU, STRIDED, phi::MinKernel, bool, uint8_t, int8_t, int16_t, int32_t,
                   int64_t, float, double) {}
PD_REGISTER_KERNEL(all, CPU, STRIDED, phi::AllKernel, bool, int32_t, int64_t, float, double) {}
PD_REGISTER_KERNEL(any, CPU, STRIDED, phi::AnyKernel, bool, int32_t, int64_t, float, double) {}
PD_REGISTER_KERNEL(mean, CPU, STRIDED, phi::MeanKernel, int32_t, int64_t, float, double) {}
PD_REGISTER_KERNEL(prod, CPU, STRIDED, phi::ProdKernel, int32_t, int64_t, float, double) {}
PD_REGISTER_KERNEL(logsumexp, CPU, STRIDED, phi::LogsumexpKernel, float, double) {}
PD_REGISTER_KERNEL(sum_grad, CPU, STRIDED, phi::SumGradKernel, float, double) {}
PD_REGISTER_KERNEL(mean_grad, CPU, STRIDED, phi::MeanGradKernel, float, double) {}
PD_REGISTER_KERNEL(max_grad, CPU, STRIDED, phi::MaxGradKernel, float, double) {}
PD_REGISTER_KERNEL(min_grad, CPU, STRIDED, phi::MinGradKernel, float, double) {}
PD_REGISTER_KERNEL(prod_grad, CPU, STRIDED, phi::ProdGradKernel, float, double) {}
PD_REGISTER_KERNEL(logsumexp_grad, CPU, STRIDED, phi::LogsumexpGradKernel, float, double) {}
