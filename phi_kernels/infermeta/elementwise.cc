#include "gradients.h"
#include "phi/infermeta/shapes.h"
#include "phi/ops/add.h"
#include "phi/ops/add_grad.h"
#include "phi/ops/divide_grad.h"
#include "phi/ops/relu.h"
#include "phi/ops/relu_grad.h"

namespace phi {

void UnchangedInferMeta(const InferContext&, const MetaTensor& x, MetaTensor* out) { *out = x; }

void UnchangedGradInferMeta(const InferContext& ctx, const MetaTensor& out,
                            const MetaTensor& out_grad, MetaTensor* x_grad) {
  ctx.CheckOneDataType();
  ctx.CheckShape(out_grad, out.dims(), kResultShape);
  InferGradient(out, x_grad);
}

void ElementwiseInferMeta(const InferContext& ctx, const MetaTensor& x, const MetaTensor& y,
                          MetaTensor* out) {
  ctx.CheckOneDataType();
  const auto dims = Broadcast(x.dims(), y.dims());
  PHI_CHECK(dims, "x ", x.dims(), " and y ", y.dims(),
            " do not broadcast; from the last axis on, sizes must be equal or 1");
  *out = {x.dtype(), *dims};
}

void ElementwiseGradInferMeta(const InferContext& ctx, const MetaTensor& x, const MetaTensor& y,
                              const MetaTensor& out_grad, int axis, MetaTensor* x_grad,
                              MetaTensor* y_grad) {
  PHI_CHECK(axis == -1, "axis is ", axis,
            "; expected -1, as the forward call broadcasts like NumPy");
  MetaTensor out;
  ElementwiseInferMeta(ctx, x, y, &out);
  ctx.CheckShape(out_grad, out.dims(), kResultShape);
  InferGradient(x, x_grad);
  InferGradient(y, y_grad);
}

void DivideGradInferMeta(const InferContext& ctx, const MetaTensor& x, const MetaTensor& y,
                         const MetaTensor& out, const MetaTensor& out_grad, int axis,
                         MetaTensor* x_grad, MetaTensor* y_grad) {
  ElementwiseGradInferMeta(ctx, x, y, out_grad, axis, x_grad, y_grad);
  ctx.CheckShape(out, out_grad.dims(), kResultShape);
}

}  // namespace phi
