#include "phi/ops/softmax.h"

#include "gradients.h"
#include "phi/infermeta/shapes.h"
#include "phi/ops/softmax_grad.h"

namespace phi {

void SoftmaxInferMeta(const InferContext&, const MetaTensor& x, int axis, MetaTensor* out) {
  ResolveAxis(axis, x.rank());
  *out = x;
}

void SoftmaxGradInferMeta(const InferContext& ctx, const MetaTensor& out,
                          const MetaTensor& out_grad, int axis, MetaTensor* x_grad) {
  ResolveAxis(axis, out.rank());
  ctx.CheckOneDataType();
  ctx.CheckShape(out_grad, out.dims(), kResultShape);
  InferGradient(out, x_grad);
}

}  // namespace phi
