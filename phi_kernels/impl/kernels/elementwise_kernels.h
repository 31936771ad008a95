// The element-wise kernels, for any backend that has their blocks.
#pragma once

#include "impl/blocks/blocks.h"
#include "impl/kernels/scaled.h"
#include "phi/ops/add.h"
#include "phi/ops/add_grad.h"
#include "phi/ops/divide.h"
#include "phi/ops/divide_grad.h"
#include "phi/ops/multiply.h"
#include "phi/ops/multiply_grad.h"
#include "phi/ops/relu.h"
#include "phi/ops/relu_grad.h"
#include "phi/ops/subtract.h"
#include "phi/ops/subtract_grad.h"

namespace phi {

template <typename T, typename Context>
void AddKernel(const Context& dev_ctx, const DenseTensor& x, const DenseTensor& y,
               DenseTensor* out) {
  *out = Binary(dev_ctx, BinaryOp::kAdd, x, y);
}

template <typename T, typename Context>
void AddGradKernel(const Context& dev_ctx, const DenseTensor& x, const DenseTensor& y,
                   const DenseTensor& out_grad, int /*axis*/, DenseTensor* x_grad,
                   DenseTensor* y_grad) {
  if (x_grad) *x_grad = SumTo(dev_ctx, out_grad, x.dims());
  if (y_grad) *y_grad = SumTo(dev_ctx, out_grad, y.dims());
}

template <typename T, typename Context>
void SubtractKernel(const Context& dev_ctx, const DenseTensor& x, const DenseTensor& y,
                    DenseTensor* out) {
  *out = Binary(dev_ctx, BinaryOp::kSubtract, x, y);
}

template <typename T, typename Context>
void SubtractGradKernel(const Context& dev_ctx, const DenseTensor& x, const DenseTensor& y,
                        const DenseTensor& out_grad, int /*axis*/, DenseTensor* x_grad,
                        DenseTensor* y_grad) {
  if (x_grad) *x_grad = SumTo(dev_ctx, out_grad, x.dims());
  if (y_grad) {
    *y_grad = Scaled(dev_ctx, SumTo(dev_ctx, out_grad, y.dims()), -1);
  }
}

template <typename T, typename Context>
void MultiplyKernel(const Context& dev_ctx, const DenseTensor& x, const DenseTensor& y,
                    DenseTensor* out) {
  *out = Binary(dev_ctx, BinaryOp::kMultiply, x, y);
}

template <typename T, typename Context>
void MultiplyGradKernel(const Context& dev_ctx, const DenseTensor& x, const DenseTensor& y,
                        const DenseTensor& out_grad, int /*axis*/, DenseTensor* x_grad,
                        DenseTensor* y_grad) {
  if (x_grad) {
    *x_grad = SumTo(dev_ctx, Binary(dev_ctx, BinaryOp::kMultiply, out_grad, y), x.dims());
  }
  if (y_grad) {
    *y_grad = SumTo(dev_ctx, Binary(dev_ctx, BinaryOp::kMultiply, out_grad, x), y.dims());
  }
}

template <typename T, typename Context>
void DivideKernel(const Context& dev_ctx, const DenseTensor& x, const DenseTensor& y,
                  DenseTensor* out) {
  *out = Binary(dev_ctx, BinaryOp::kDivide, x, y);
}

template <typename T, typename Context>
void DivideGradKernel(const Context& dev_ctx, const DenseTensor& x, const DenseTensor& y,
                      const DenseTensor& out, const DenseTensor& out_grad, int /*axis*/,
                      DenseTensor* x_grad, DenseTensor* y_grad) {
  const DenseTensor quotient = Binary(dev_ctx, BinaryOp::kDivide, out_grad, y);
  if (x_grad) {
    *x_grad = SumTo(dev_ctx, quotient, x.dims());
  }
  if (y_grad) {
    *y_grad = Scaled(
        dev_ctx, SumTo(dev_ctx, Binary(dev_ctx, BinaryOp::kMultiply, quotient, out), y.dims()), -1);
  }
}

template <typename T, typename Context>
void ReluKernel(const Context& dev_ctx, const DenseTensor& x, DenseTensor* out) {
  *out = Relu(dev_ctx, x);
}

template <typename T, typename Context>
void ReluGradKernel(const Context& dev_ctx, const DenseTensor& out, const DenseTensor& out_grad,
                    DenseTensor* x_grad) {
  *x_grad = ReluGrad(dev_ctx, out, out_grad);
}

}  // namespace phi
