// The softmax kernels, for any backend that can do the rows of a matrix.
#pragma once

#include "impl/blocks/blocks.h"
#include "phi/infermeta/shapes.h"
#include "phi/ops/log_softmax.h"
#include "phi/ops/log_softmax_grad.h"
#include "phi/ops/softmax.h"
#include "phi/ops/softmax_grad.h"

namespace phi {

// Lays tensors out as matrices whose rows run along `axis`. The other axes keep their order in
// memory, so a channels-last tensor needs no copy for a softmax over its channels.
class RowsAlong {
 public:
  RowsAlong(const DenseTensor& model, int axis) : dims_(model.dims()) {
    if (model.rank() == 0) return;
    axis = ResolveAxis(axis, model.rank());
    for (int64_t other : model.AxisOrder()) {
      if (other != axis) order_.push_back(other);
    }
    order_.push_back(axis);
    length_ = dims_[axis];
  }

  template <typename Context>
  DenseTensor ToMatrix(const Context& dev_ctx, const DenseTensor& x) const {
    return InOrder(dev_ctx, x, order_).View({x.numel() / length_, length_}, {length_, 1});
  }
  DenseTensor FromMatrix(const DenseTensor& matrix) const {
    return matrix.View(dims_, DenseStrides(dims_, order_));
  }

 private:
  DDim dims_, order_;
  int64_t length_ = 1;
};

template <typename Context>
DenseTensor Softmax(const Context& dev_ctx, SoftmaxKind kind, const DenseTensor& x, int axis) {
  const RowsAlong rows(x, axis);
  return rows.FromMatrix(SoftmaxRows(dev_ctx, kind, rows.ToMatrix(dev_ctx, x)));
}

template <typename Context>
DenseTensor SoftmaxGrad(const Context& dev_ctx, SoftmaxKind kind, const DenseTensor& out,
                        const DenseTensor& out_grad, int axis) {
  const RowsAlong rows(out, axis);
  return rows.FromMatrix(SoftmaxRowsGrad(dev_ctx, kind, rows.ToMatrix(dev_ctx, out),
                                         rows.ToMatrix(dev_ctx, out_grad)));
}

template <typename T, typename Context>
void SoftmaxKernel(const Context& dev_ctx, const DenseTensor& x, int axis, DenseTensor* out) {
  *out = Softmax(dev_ctx, SoftmaxKind::kPlain, x, axis);
}

template <typename T, typename Context>
void LogSoftmaxKernel(const Context& dev_ctx, const DenseTensor& x, int axis, DenseTensor* out) {
  *out = Softmax(dev_ctx, SoftmaxKind::kLog, x, axis);
}

template <typename T, typename Context>
void SoftmaxGradKernel(const Context& dev_ctx, const DenseTensor& out, const DenseTensor& out_grad,
                       int axis, DenseTensor* x_grad) {
  *x_grad = SoftmaxGrad(dev_ctx, SoftmaxKind::kPlain, out, out_grad, axis);
}

template <typename T, typename Context>
void LogSoftmaxGradKernel(const Context& dev_ctx, const DenseTensor& out,
                          const DenseTensor& out_grad, int axis, DenseTensor* x_grad) {
  *x_grad = SoftmaxGrad(dev_ctx, SoftmaxKind::kLog, out, out_grad, axis);
}

}  // namespace phi
