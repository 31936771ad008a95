#include <cmath>

#include "phi/infermeta/reduction_geometry.h"
#include "phi/ops/argmax.h"
#include "phi/ops/argmin.h"
#include "phi/ops/cumprod.h"
#include "phi/ops/cumprod_grad.h"
#include "phi/ops/cumsum.h"
#include "phi/ops/cumsum_grad.h"
#include "phi/ops/logcumsumexp.h"
#include "wide.h"
#include "wrapping.h"

namespace phi {
namespace {

template <typename T>
using WideOf = std::conditional_t<std::is_integral_v<T>, int64_t, double>;

template <typename T>
DenseTensor ArgExtreme(const CPUContext& dev_ctx, const DenseTensor& x, const Lines& lines,
                       bool largest, const MetaTensor& out) {
  DenseTensor result = dev_ctx.Empty({DataType::INT64, out.dims()});
  ParallelFor(lines.count(), lines.length, [&](int64_t begin, int64_t end) {
    for (int64_t line = begin; line < end; ++line) {
      const T* values = x.data<T>() + lines.First(line, lines.length);
      int64_t place = 0;
      T best = values[0];
      for (int64_t i = 1; i < lines.length && best == best; ++i) {
        const T value = values[i * lines.inner];
        if (largest ? value <= best : value >= best) continue;
        best = value;
        place = i;
      }
      result.data<int64_t>()[line] = place;
    }
  });
  if (out.dtype() == result.dtype()) return result;
  return Copy(dev_ctx, result, out.dtype(), DDim::Axes(out.rank()));
}

// The offsets of a line's elements, in the order in which a running total meets them.
struct Walk {
  Walk(const Lines& lines, int64_t line, bool reverse)
      : first(lines.First(line, lines.length) + (reverse ? (lines.length - 1) * lines.inner : 0)),
        step(reverse ? -lines.inner : lines.inner) {}
  int64_t operator[](int64_t i) const { return first + i * step; }

  int64_t first, step;
};

constexpr auto kAdd = [](auto a, auto b) { return WrappingSum(a, b); };
constexpr auto kMultiply = [](auto a, auto b) { return WrappingProduct(a, b); };
constexpr auto kLogAddExp = [](double a, double b) {
  return a == b ? a + M_LN2 : std::max(a, b) + std::log1p(std::exp(-std::abs(a - b)));
};

template <typename Wide, typename Combine>
DenseTensor Accumulate(const CPUContext& dev_ctx, const DenseTensor& x, const Lines& lines,
                       Combine combine, Wide identity, bool exclusive, bool reverse) {
  const DDim order = DDim::Axes(x.rank());
  DenseTensor wide = Copy(dev_ctx, x, kDataTypeOf<Wide>, order);
  Wide* values = wide.data<Wide>();
  for (int64_t line = 0; line < lines.count(); ++line) {
    const Walk at(lines, line, reverse);
    Wide total = identity;
    for (int64_t i = 0; i < lines.length; ++i) {
      const Wide before = total, value = values[at[i]];
      total = combine(total, value);
      values[at[i]] = exclusive ? before : total;
    }
  }
  return Copy(dev_ctx, wide, x.dtype(), order);
}

DenseTensor CumprodGrad(const CPUContext& dev_ctx, const DenseTensor& x,
                        const DenseTensor& out_grad, const Lines& lines, bool exclusive,
                        bool reverse) {
  const DenseTensor wide_x = Widen(dev_ctx, x), wide_grad = Widen(dev_ctx, out_grad);
  DenseTensor grad = WideZeros(dev_ctx, x.dims());
  const double *values = wide_x.data<double>(), *dy = wide_grad.data<double>();
  double* dx = grad.data<double>();
  for (int64_t line = 0; line < lines.count(); ++line) {
    const Walk at(lines, line, reverse);
    // First the gradient of each running product, from the last one back.
    for (int64_t i = lines.length - 1; i >= 0; --i) {
      if (!exclusive) dx[at[i]] = dy[at[i]];
      if (i + 1 == lines.length) continue;
      dx[at[i]] += (exclusive ? dy[at[i + 1]] : 0) + dx[at[i + 1]] * values[at[i + 1]];
    }
    double before = 1;
    for (int64_t i = 0; i < lines.length; before *= values[at[i++]]) dx[at[i]] *= before;
  }
  return Narrow(dev_ctx, grad, x.dtype());
}

}  // namespace

template <typename T, typename Context>
void ArgmaxKernel(const Context& dev_ctx, const DenseTensor& x, const Scalar& axis,
                  bool /*keepdims*/, bool flatten, DataType /*dtype*/, DenseTensor* out) {
  *out = ArgExtreme<T>(dev_ctx, x, Lines(x.dims(), axis.to<int64_t>(), flatten), true, *out);
}

template <typename T, typename Context>
void ArgminKernel(const Context& dev_ctx, const DenseTensor& x, const Scalar& axis,
                  bool /*keepdims*/, bool flatten, DataType /*dtype*/, DenseTensor* out) {
  *out = ArgExtreme<T>(dev_ctx, x, Lines(x.dims(), axis.to<int64_t>(), flatten), false, *out);
}

template <typename T, typename Context>
void CumsumKernel(const Context& dev_ctx, const DenseTensor& x, const Scalar& axis, bool flatten,
                  bool exclusive, bool reverse, DenseTensor* out) {
  const Lines lines(x.dims(), axis.to<int64_t>(), flatten);
  *out =
      Accumulate<WideOf<T>>(dev_ctx, x, lines, kAdd, 0, exclusive, reverse).Reshaped(out->dims());
}

template <typename T, typename Context>
void CumsumGradKernel(const Context& dev_ctx, const DenseTensor& x, const DenseTensor& out_grad,
                      const Scalar& axis, bool flatten, bool exclusive, bool reverse,
                      DenseTensor* x_grad) {
  const Lines lines(x.dims(), axis.to<int64_t>(), flatten);
  *x_grad =
      Accumulate<double>(dev_ctx, out_grad, lines, kAdd, 0, exclusive, !reverse).Reshaped(x.dims());
}

template <typename T, typename Context>
void LogcumsumexpKernel(const Context& dev_ctx, const DenseTensor& x, int axis, bool flatten,
                        bool exclusive, bool reverse, DenseTensor* out) {
  const Lines lines(x.dims(), axis, flatten);
  *out = Accumulate<double>(dev_ctx, x, lines, kLogAddExp, -INFINITY, exclusive, reverse)
             .Reshaped(out->dims());
}

template <typename T, typename Context>
void CumprodKernel(const Context& dev_ctx, const DenseTensor& x, int dim, bool exclusive,
                   bool reverse, DenseTensor* out) {
  *out = Accumulate<WideOf<T>>(dev_ctx, x, Lines(x.dims(), dim), kMultiply, 1, exclusive, reverse);
}

template <typename T, typename Context>
void CumprodGradKernel(const Context& dev_ctx, const DenseTensor& x, const DenseTensor& /*out*/,
                       const DenseTensor& out_grad, int dim, bool exclusive, bool reverse,
                       DenseTensor* x_grad) {
  *x_grad = CumprodGrad(dev_ctx, x, out_grad, Lines(x.dims(), dim), exclusive, reverse);
}

}  // namespace phi

PD_REGISTER_KERNEL(argmax, CPU, ALL_LAYOUT, phi::ArgmaxKernel, uint8_t, int8_t, int32_t, int64_t,
                   float, double) {}
PD_REGISTER_KERNEL(argmin, CPU, ALL_LAYOUT, phi::ArgminKernel, uint8_t, int8_t, int32_t, int64_t,
                   float, double) {}
PD_REGISTER_KERNEL(cumsum, CPU, STRIDED, phi::CumsumKernel, int32_t, int64_t, float, double) {}
PD_REGISTER_KERNEL(logcumsumexp, CPU, STRIDED, phi::LogcumsumexpKernel, float, double) {}
PD_REGISTER_KERNEL(cumprod, CPU, STRIDED, phi::CumprodKernel, int32_t, int64_t, float, double) {}
PD_REGISTER_KERNEL(cumsum_grad, CPU, STRIDED, phi::CumsumGradKernel, float, double) {}
PD_REGISTER_KERNEL(cumprod_grad, CPU, STRIDED, phi::CumprodGradKernel, float, double) {}
