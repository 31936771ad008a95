// The matrix products of Paddle's older programs.
#pragma once

#include "impl/kernels/matmul_kernels.h"
#include "impl/kernels/scaled.h"
#include "phi/ops/legacy_matmul.h"
#include "phi/ops/legacy_matmul_grad.h"
#include "phi/ops/matmul_with_flatten.h"
#include "phi/ops/matmul_with_flatten_grad.h"

namespace phi {

// A matrix with one row for each index of the first `row_axes` axes.
template <typename Context>
DenseTensor FlattenedToMatrix(const Context& dev_ctx, const DenseTensor& x, int row_axes) {
  if (x.rank() == 2 && row_axes == 1) return x;
  return RowMajor(dev_ctx, x)
      .Reshaped(
          {product(x.dims().Slice(0, row_axes)), product(x.dims().Slice(row_axes, x.rank()))});
}

template <typename T, typename Context>
void MatmulWithFlattenKernel(const Context& dev_ctx, const DenseTensor& x, const DenseTensor& y,
                             int x_num_col_dims, int y_num_col_dims, DenseTensor* out) {
  MatmulKernel<T>(dev_ctx, FlattenedToMatrix(dev_ctx, x, x_num_col_dims),
                  FlattenedToMatrix(dev_ctx, y, y_num_col_dims), false, false, out);
}

template <typename T, typename Context>
void MatmulWithFlattenGradKernel(const Context& dev_ctx, const DenseTensor& x, const DenseTensor& y,
                                 const DenseTensor& out_grad, int x_num_col_dims,
                                 int y_num_col_dims, DenseTensor* x_grad, DenseTensor* y_grad) {
  MatmulGradKernel<T>(dev_ctx, FlattenedToMatrix(dev_ctx, x, x_num_col_dims),
                      FlattenedToMatrix(dev_ctx, y, y_num_col_dims), out_grad, false, false, x_grad,
                      y_grad);
  if (x_grad) *x_grad = x_grad->Reshaped(x.dims());
  if (y_grad) *y_grad = y_grad->Reshaped(y.dims());
}

template <typename T, typename Context>
void LegacyMatmulKernel(const Context& dev_ctx, const DenseTensor& x, const DenseTensor& y,
                        bool transpose_x, bool transpose_y, float alpha, DenseTensor* out) {
  MatmulKernel<T>(dev_ctx, x, y, transpose_x, transpose_y, out);
  *out = Scaled(dev_ctx, *out, alpha);
}

template <typename T, typename Context>
void LegacyMatmulGradKernel(const Context& dev_ctx, const DenseTensor& x, const DenseTensor& y,
                            const DenseTensor& out_grad, bool transpose_x, bool transpose_y,
                            float alpha, DenseTensor* x_grad, DenseTensor* y_grad) {
  MatmulGradKernel<T>(dev_ctx, x, y, Scaled(dev_ctx, out_grad, alpha), transpose_x, transpose_y,
                      x_grad, y_grad);
}

}  // namespace phi
