#include "phi/ops/matmul.h"

#include "gradients.h"
#include "phi/infermeta/shapes.h"
#include "phi/ops/matmul_grad.h"

namespace phi {

void MatmulInferMeta(const InferContext& ctx, const MetaTensor& x, const MetaTensor& y,
                     bool transpose_x, bool transpose_y, MetaTensor* out) {
  ctx.CheckOneDataType();
  for (const MetaTensor* operand : {&x, &y}) {
    PHI_CHECK(operand->rank() > 0, ctx.NameOf(*operand), " is 0-d; expected at least one axis");
  }
  const DDim &a = x.dims(), &b = y.dims();
  const int ra = a.size(), rb = b.size();
  const int64_t inner_x = a[ra > 1 && transpose_x ? ra - 2 : ra - 1];
  const int64_t inner_y = b[rb > 1 && !transpose_y ? rb - 2 : rb - 1];
  PHI_CHECK(inner_x == inner_y, "x ", a, transpose_x ? ", transposed," : "", " has ", inner_x,
            " columns, but y ", b, transpose_y ? ", transposed," : "", " has ", inner_y, " rows");
  auto dims = Broadcast(a.Slice(0, std::max(ra - 2, 0)), b.Slice(0, std::max(rb - 2, 0)));
  PHI_CHECK(dims, "the batch axes of x ", a, " and y ", b, " do not broadcast");
  if (ra > 1) dims->push_back(a[transpose_x ? ra - 1 : ra - 2]);
  if (rb > 1) dims->push_back(b[transpose_y ? rb - 2 : rb - 1]);
  *out = {x.dtype(), *dims};
}

void MatmulGradInferMeta(const InferContext& ctx, const MetaTensor& x, const MetaTensor& y,
                         const MetaTensor& out_grad, bool transpose_x, bool transpose_y,
                         MetaTensor* x_grad, MetaTensor* y_grad) {
  MetaTensor out;
  MatmulInferMeta(ctx, x, y, transpose_x, transpose_y, &out);
  ctx.CheckShape(out_grad, out.dims(), kResultShape);
  InferGradient(x, x_grad);
  InferGradient(y, y_grad);
}

}  // namespace phi
