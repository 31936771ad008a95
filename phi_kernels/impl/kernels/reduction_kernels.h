// The reductions that Paddle has for oneDNN, for host backends that have the Reduce block.
#pragma once

#include "impl/blocks/blocks.h"
#include "phi/core/strided.h"
#include "phi/infermeta/reduction_geometry.h"
#include "phi/ops/max.h"
#include "phi/ops/max_grad.h"
#include "phi/ops/mean.h"
#include "phi/ops/mean_grad.h"
#include "phi/ops/min.h"
#include "phi/ops/min_grad.h"
#include "phi/ops/sum.h"
#include "phi/ops/sum_grad.h"

namespace phi {

enum class ReduceOp { kSum, kMean, kMax, kMin, kProd };

// The result has the shape r.kept.
template <typename Context>
DenseTensor Reduce(const Context& dev_ctx, ReduceOp op, const Reduction& r, const DenseTensor& x);

template <typename Context>
void ReduceInto(const Context& dev_ctx, ReduceOp op, const DenseTensor& x, const IntArray& axis,
                bool keepdim, DenseTensor* out) {
  const Reduction r(x.dims(), axis.GetData(), keepdim);
  *out = r.AsResult(Reduce(dev_ctx, op, r, x));
}

template <typename T, typename Context>
void SumKernel(const Context& dev_ctx, const DenseTensor& x, const IntArray& axis,
               DataType /*dtype*/, bool keepdim, DenseTensor* out) {
  const DenseTensor terms =
      x.dtype() == out->dtype() ? x : Copy(dev_ctx, x, out->dtype(), x.AxisOrder());
  ReduceInto(dev_ctx, ReduceOp::kSum, terms, axis, keepdim, out);
}

template <typename T, typename Context>
void MeanKernel(const Context& dev_ctx, const DenseTensor& x, const IntArray& axis, bool keepdim,
                DenseTensor* out) {
  ReduceInto(dev_ctx, ReduceOp::kMean, x, axis, keepdim, out);
}

template <typename T, typename Context>
void MaxKernel(const Context& dev_ctx, const DenseTensor& x, const IntArray& axis, bool keepdim,
               DenseTensor* out) {
  ReduceInto(dev_ctx, ReduceOp::kMax, x, axis, keepdim, out);
}

template <typename T, typename Context>
void MinKernel(const Context& dev_ctx, const DenseTensor& x, const IntArray& axis, bool keepdim,
               DenseTensor* out) {
  ReduceInto(dev_ctx, ReduceOp::kMin, x, axis, keepdim, out);
}

// Repeats `result_shaped` along the reduced axes, in the layout of x.
inline DenseTensor Spread(const DeviceContext& dev_ctx, const Reduction& r, const DenseTensor& x,
                          const DenseTensor& result_shaped) {
  const bool has_order = x.strides().size() == x.rank() && x.is_dense();
  DenseTensor spread = dev_ctx.Empty({result_shaped.dtype(), r.input},
                                     has_order ? x.AxisOrder() : DDim::Axes(x.rank()));
  CopyInto(r.AsKept(result_shaped).BroadcastTo(r.input), &spread);
  return spread;
}

template <typename T, typename Context>
void SumGradKernel(const Context& dev_ctx, const DenseTensor& x, const DenseTensor& out_grad,
                   const IntArray& axis, bool keepdim, bool reduce_all, DenseTensor* x_grad) {
  const Reduction r(x.dims(), axis.GetData(), keepdim, reduce_all);
  *x_grad = Spread(dev_ctx, r, x, Copy(dev_ctx, out_grad, x_grad->dtype(), out_grad.AxisOrder()));
}

template <typename T, typename Context>
void MeanGradKernel(const Context& dev_ctx, const DenseTensor& x, const DenseTensor& out_grad,
                    const IntArray& axis, bool keepdim, bool reduce_all, DenseTensor* x_grad) {
  const Reduction r(x.dims(), axis.GetData(), keepdim, reduce_all);
  DenseTensor shares = RowMajorCopy(out_grad);
  T* share = shares.data<T>();
  for (int64_t i = 0; i < shares.numel(); ++i) share[i] /= static_cast<double>(r.count);
  *x_grad = Spread(dev_ctx, r, x, shares);
}

template <typename T, typename Context>
void MaxGradKernel(const Context& dev_ctx, const DenseTensor& x, const DenseTensor& out,
                   const DenseTensor& out_grad, const IntArray& axis, bool keepdim, bool reduce_all,
                   DenseTensor* x_grad) {
  const Reduction r(x.dims(), axis.GetData(), keepdim, reduce_all);
  const auto strides = [&](const DenseTensor& t) {
    return r.AsKept(t).BroadcastTo(r.input).strides();
  };
  const T *values = x.data<T>(), *extremes = out.data<T>(), *dy = out_grad.data<T>();
  DenseTensor ties = dev_ctx.Empty({DataType::INT64, out.dims()});
  int64_t* counts = ties.data<int64_t>();
  std::fill_n(counts, ties.numel(), 0);
  T* dx = dev_ctx.template Alloc<T>(x_grad);
  const std::array walk{x.strides(), strides(out), strides(out_grad), strides(ties)};
  ForEachOffset(r.input, walk, [&](auto at) { counts[at[3]] += values[at[0]] == extremes[at[1]]; });
  ForEachOffset(r.input, walk, [&](auto at) {
    *dx++ = values[at[0]] == extremes[at[1]] ? dy[at[2]] / counts[at[3]] : 0;
  });
}

template <typename T, typename Context>
void MinGradKernel(const Context& dev_ctx, const DenseTensor& x, const DenseTensor& out,
                   const DenseTensor& out_grad, const IntArray& axis, bool keepdim, bool reduce_all,
                   DenseTensor* x_grad) {
  MaxGradKernel<T>(dev_ctx, x, out, out_grad, axis, keepdim, reduce_all, x_grad);
}

}  // namespace phi
