// The matmul kernels, for any backend that has the MatMul and SumTo blocks.
#pragma once

#include "impl/blocks/blocks.h"
#include "impl/kernels/quantized_products.h"
#include "phi/infermeta/shapes.h"
#include "phi/ops/matmul.h"
#include "phi/ops/matmul_grad.h"

namespace phi {

// MatMul and an epilogue in one step, which the host backends have. The bias has one value for each
// column, and the residual has the shape of the result.
template <typename Context>
DenseTensor FusedMatMul(const Context& dev_ctx, const DenseTensor& a, const DenseTensor& b,
                        const Epilogue& epilogue);

inline DenseTensor SwapLastAxes(const DenseTensor& x) {
  DDim perm = DDim::Axes(x.rank());
  std::swap(perm[x.rank() - 1], perm[x.rank() - 2]);
  return x.Permuted(perm);
}

// Views of x and y as [..., M, K] and [..., K, N], both of one rank.
struct MatmulOperands {
  MatmulOperands(const DenseTensor& x, const DenseTensor& y, bool transpose_x, bool transpose_y)
      : a_swapped(transpose_x && x.rank() > 1), b_swapped(transpose_y && y.rank() > 1) {
    a = a_swapped ? SwapLastAxes(x) : x.rank() > 1 ? x : x.Unsqueezed(0);
    b = b_swapped ? SwapLastAxes(y) : y.rank() > 1 ? y : y.Unsqueezed(1);
    // One tall product is faster than a batch, and its gradient needs no sum.
    if (b.rank() == 2 && !a_swapped && a.is_contiguous()) {
      a = a.Reshaped({product(a.dims().Slice(0, a.rank() - 1)), a.dims()[a.rank() - 1]});
    }
    a = WithRank(a, b.rank());
    b = WithRank(b, a.rank());
  }

  bool a_swapped, b_swapped;
  DenseTensor a, b;
};

inline DDim ProductDims(const DDim& a, const DDim& b) {
  const int batch_rank = a.size() - 2;
  DDim dims = *Broadcast(a.Slice(0, batch_rank), b.Slice(0, batch_rank));
  dims.push_back(a[batch_rank]);
  dims.push_back(b[batch_rank + 1]);
  return dims;
}

template <typename T, typename Context>
void MatmulKernel(const Context& dev_ctx, const DenseTensor& x, const DenseTensor& y,
                  bool transpose_x, bool transpose_y, DenseTensor* out) {
  const MatmulOperands operands(x, y, transpose_x, transpose_y);
  if constexpr (std::is_integral_v<T>) {
    *out = QuantizedMatMul(dev_ctx, operands.a, operands.b, out->dtype()).Reshaped(out->dims());
  } else {
    *out = MatMul(dev_ctx, operands.a, operands.b).Reshaped(out->dims());
  }
}

template <typename T, typename Context>
void MatmulGradKernel(const Context& dev_ctx, const DenseTensor& x, const DenseTensor& y,
                      const DenseTensor& out_grad, bool transpose_x, bool transpose_y,
                      DenseTensor* x_grad, DenseTensor* y_grad) {
  const auto [a_swapped, b_swapped, a, b] = MatmulOperands(x, y, transpose_x, transpose_y);
  const DenseTensor dc = RowMajor(dev_ctx, out_grad).Reshaped(ProductDims(a.dims(), b.dims()));
  // left times right is the gradient of `operand`; of a swapped one, its transpose is wanted.
  const auto gradient = [&](const DenseTensor& left, const DenseTensor& right,
                            const DenseTensor& operand, bool swapped) {
    const DenseTensor full = swapped ? MatMul(dev_ctx, SwapLastAxes(right), SwapLastAxes(left))
                                     : MatMul(dev_ctx, left, right);
    const DDim dims = (swapped ? SwapLastAxes(operand) : operand).dims();
    return full.dims() == dims ? full : SumTo(dev_ctx, full, dims);
  };
  if (x_grad) *x_grad = gradient(dc, SwapLastAxes(b), a, a_swapped).Reshaped(x.dims());
  if (y_grad) *y_grad = gradient(SwapLastAxes(a), dc, b, b_swapped).Reshaped(y.dims());
}

}  // namespace phi
