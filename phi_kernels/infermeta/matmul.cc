#include "phi/ops/matmul.h"

#include "gradients.h"
#include "matmul_shape.h"
#include "phi/infermeta/precision.h"
#include "phi/infermeta/shapes.h"
#include "phi/ops/legacy_matmul.h"
#include "phi/ops/legacy_matmul_grad.h"
#include "phi/ops/matmul_grad.h"
#include "phi/ops/matmul_with_flatten.h"
#include "phi/ops/matmul_with_flatten_grad.h"

namespace phi {

DDim ResolveMatmul(const InferContext& ctx, const MetaTensor& x, const MetaTensor& y,
                   bool transpose_x, bool transpose_y) {
  for (const MetaTensor* operand : {&x, &y}) {
    PHI_CHECK(operand->rank() > 0, ctx.NameOf(*operand), " is 0-d; expected at least one axis");
  }
  const DDim &a = x.dims(), &b = y.dims();
  const int ra = a.size(), rb = b.size();
  const int64_t inner_x = a[ra > 1 && transpose_x ? ra - 2 : ra - 1];
  const int64_t inner_y = b[rb > 1 && !transpose_y ? rb - 2 : rb - 1];
  PHI_CHECK(inner_x == inner_y, "x ", a, transpose_x ? ", transposed," : "", " has ", inner_x,
            " columns, but ", ctx.NameOf(y), " ", b, transpose_y ? ", transposed," : "", " has ",
            inner_y, " rows");
  auto dims = Broadcast(a.Slice(0, std::max(ra - 2, 0)), b.Slice(0, std::max(rb - 2, 0)));
  PHI_CHECK(dims, "the batch axes of x ", a, " and ", ctx.NameOf(y), " ", b, " do not broadcast");
  if (ra > 1) dims->push_back(a[transpose_x ? ra - 1 : ra - 2]);
  if (rb > 1) dims->push_back(b[transpose_y ? rb - 2 : rb - 1]);
  return *dims;
}

void MatmulInferMeta(const InferContext& ctx, const MetaTensor& x, const MetaTensor& y,
                     bool transpose_x, bool transpose_y, MetaTensor* out) {
  const DDim dims = ResolveMatmul(ctx, x, y, transpose_x, transpose_y);
  const int64_t columns = y.rank() > 1 ? dims[dims.size() - 1] : 1;
  *out = {InferProductType(ctx, x, y, nullptr, columns), dims};
}

void MatmulGradInferMeta(const InferContext& ctx, const MetaTensor& x, const MetaTensor& y,
                         const MetaTensor& out_grad, bool transpose_x, bool transpose_y,
                         MetaTensor* x_grad, MetaTensor* y_grad) {
  ctx.CheckOneDataType();
  MetaTensor out;
  MatmulInferMeta(ctx, x, y, transpose_x, transpose_y, &out);
  ctx.CheckShape(out_grad, out.dims(), kResultShape);
  InferGradient(x, x_grad);
  InferGradient(y, y_grad);
}

void LegacyMatmulInferMeta(const InferContext& ctx, const MetaTensor& x, const MetaTensor& y,
                           bool transpose_x, bool transpose_y, float /*alpha*/, MetaTensor* out) {
  MatmulInferMeta(ctx, x, y, transpose_x, transpose_y, out);
}

void LegacyMatmulGradInferMeta(const InferContext& ctx, const MetaTensor& x, const MetaTensor& y,
                               const MetaTensor& out_grad, bool transpose_x, bool transpose_y,
                               float /*alpha*/, MetaTensor* x_grad, MetaTensor* y_grad) {
  MatmulGradInferMeta(ctx, x, y, out_grad, transpose_x, transpose_y, x_grad, y_grad);
}

void MatmulWithFlattenInferMeta(const InferContext& ctx, const MetaTensor& x, const MetaTensor& y,
                                int x_num_col_dims, int y_num_col_dims, MetaTensor* out) {
  const auto check_split = [](const char* name, const MetaTensor& operand, int row_axes) {
    PHI_CHECK(row_axes >= 1 && row_axes < operand.rank(), name, "_num_col_dims is ", row_axes,
              " and ", name, " has shape ", operand.dims(),
              "; expected at least 1, and less than its number of axes");
  };
  check_split("x", x, x_num_col_dims);
  check_split("y", y, y_num_col_dims);
  const int64_t inner_x = product(x.dims().Slice(x_num_col_dims, x.rank()));
  const int64_t inner_y = product(y.dims().Slice(0, y_num_col_dims));
  PHI_CHECK(inner_x == inner_y, "x ", x.dims(), ", flattened, has ", inner_x, " columns, but y ",
            y.dims(), ", flattened, has ", inner_y, " rows");
  const DDim columns = y.dims().Slice(y_num_col_dims, y.rank());
  DDim dims = x.dims().Slice(0, x_num_col_dims);
  for (int64_t size : columns) dims.push_back(size);
  *out = {InferProductType(ctx, x, y, nullptr, product(columns)), dims};
}

void MatmulWithFlattenGradInferMeta(const InferContext& ctx, const MetaTensor& x,
                                    const MetaTensor& y, const MetaTensor& out_grad,
                                    int x_num_col_dims, int y_num_col_dims, MetaTensor* x_grad,
                                    MetaTensor* y_grad) {
  ctx.CheckOneDataType();
  MetaTensor out;
  MatmulWithFlattenInferMeta(ctx, x, y, x_num_col_dims, y_num_col_dims, &out);
  ctx.CheckShape(out_grad, out.dims(), kResultShape);
  InferGradient(x, x_grad);
  InferGradient(y, y_grad);
}

}  // namespace phi
