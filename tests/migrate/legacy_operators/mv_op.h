// BLAS under its oldest name, in a header of its own.
#pragma once

#include "paddle/fluid/framework/op_registry.h"
#include "paddle/fluid/operators/math/blas.h"

namespace paddle {
namespace operators {

// The product of a matrix, or of its transpose, with a vector.
template <typename DeviceContext, typename T>
void Apply(const framework::ExecutionContext& ctx, bool transposed, const Tensor& v, Tensor* out) {
  const Tensor* matrix = ctx.Input<Tensor>("X");
  math::GetBlas<DeviceContext, T>(ctx).GEMV(transposed, matrix->dims()[0], matrix->dims()[1], T(1),
                                            matrix->data<T>(), v.data<T>(), T(0),
                                            out->mutable_data<T>(ctx.GetPlace()));
}

template <typename DeviceContext, typename T>
class MatVecKernel : public framework::OpKernel<T> {
 public:
  void Compute(const framework::ExecutionContext& ctx) const override {
    Apply<DeviceContext, T>(ctx, false, *ctx.Input<Tensor>("Vec"), ctx.Output<Tensor>("Out"));
  }
};

template <typename DeviceContext, typename T>
class MatVecGradKernel : public framework::OpKernel<T> {
 public:
  void Compute(const framework::ExecutionContext& ctx) const override {
    const Tensor* upstream = ctx.Input<Tensor>(framework::GradVarName("Out"));
    const Tensor* vec = ctx.Input<Tensor>("Vec");
    if (Tensor* by_vec = ctx.Output<Tensor>(framework::GradVarName("Vec"))) {
      Apply<DeviceContext, T>(ctx, true, *upstream, by_vec);
    }
    if (Tensor* by_x = ctx.Output<Tensor>(framework::GradVarName("X"))) {
      auto blas = math::GetBlas<DeviceContext, T>(ctx);
      blas.GEMM(CblasNoTrans, CblasNoTrans, upstream->numel(), vec->numel(), 1, T(1),
                upstream->data<T>(), vec->data<T>(), T(0), by_x->mutable_data<T>(ctx.GetPlace()));
    }
  }
};

}  // namespace operators
}  // namespace paddle
