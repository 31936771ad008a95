#include "gradients.h"
#include "phi/infermeta/pool_geometry.h"
#include "phi/infermeta/precision.h"
#include "phi/ops/pool2d.h"
#include "phi/ops/pool2d_grad.h"
#include "phi/ops/pool3d.h"
#include "phi/ops/pool3d_grad.h"

namespace phi {
namespace {

MetaTensor InferPool(const InferContext& ctx, const MetaTensor& x, const PoolAttrs& attrs) {
  CheckPrecision(ctx, x);
  const PoolGeometry g = ResolvePool(x.dims(), attrs);
  return {x.dtype(), g.format.ToCall(g.output)};
}

void InferPoolGrad(const InferContext& ctx, const MetaTensor& x, const MetaTensor& out,
                   const MetaTensor& out_grad, const PoolAttrs& attrs, MetaTensor* x_grad) {
  const DDim result = InferPool(ctx, x, attrs).dims();
  ctx.CheckOneDataType();
  ctx.CheckShape(out, result, kResultShape);
  ctx.CheckShape(out_grad, result, kResultShape);
  InferGradient(x, x_grad);
}

}  // namespace

void Pool2DInferMeta(const InferContext& ctx, const MetaTensor& x, const IntArray& kernel_size,
                     const std::vector<int>& strides, const std::vector<int>& paddings,
                     bool ceil_mode, bool exclusive, const std::string& data_format,
                     const std::string& pooling_type, bool global_pooling, bool adaptive,
                     const std::string& padding_algorithm, MetaTensor* out) {
  *out = InferPool(ctx, x,
                   {2,
                    {kernel_size.begin(), kernel_size.end()},
                    strides,
                    paddings,
                    ceil_mode,
                    exclusive,
                    data_format,
                    pooling_type,
                    global_pooling,
                    adaptive,
                    padding_algorithm});
}

void Pool2DGradInferMeta(const InferContext& ctx, const MetaTensor& x, const MetaTensor& out,
                         const MetaTensor& out_grad, const IntArray& kernel_size,
                         const std::vector<int>& strides, const std::vector<int>& paddings,
                         bool ceil_mode, bool exclusive, const std::string& data_format,
                         const std::string& pooling_type, bool global_pooling, bool adaptive,
                         const std::string& padding_algorithm, MetaTensor* x_grad) {
  InferPoolGrad(ctx, x, out, out_grad,
                {2,
                 {kernel_size.begin(), kernel_size.end()},
                 strides,
                 paddings,
                 ceil_mode,
                 exclusive,
                 data_format,
                 pooling_type,
                 global_pooling,
                 adaptive,
                 padding_algorithm},
                x_grad);
}

void Pool3DInferMeta(const InferContext& ctx, const MetaTensor& x,
                     const std::vector<int>& kernel_size, const std::vector<int>& strides,
                     const std::vector<int>& paddings, bool ceil_mode, bool exclusive,
                     const std::string& data_format, const std::string& pooling_type,
                     bool global_pooling, bool adaptive, const std::string& padding_algorithm,
                     MetaTensor* out) {
  *out = InferPool(ctx, x,
                   {3,
                    {kernel_size.begin(), kernel_size.end()},
                    strides,
                    paddings,
                    ceil_mode,
                    exclusive,
                    data_format,
                    pooling_type,
                    global_pooling,
                    adaptive,
                    padding_algorithm});
}

void Pool3DGradInferMeta(const InferContext& ctx, const MetaTensor& x, const MetaTensor& out,
                         const MetaTensor& out_grad, const std::vector<int>& kernel_size,
                         const std::vector<int>& strides, const std::vector<int>& paddings,
                         bool ceil_mode, bool exclusive, const std::string& data_format,
                         const std::string& pooling_type, bool global_pooling, bool adaptive,
                         const std::string& padding_algorithm, MetaTensor* x_grad) {
  InferPoolGrad(ctx, x, out, out_grad,
                {3,
                 {kernel_size.begin(), kernel_size.end()},
                 strides,
                 paddings,
                 ceil_mode,
                 exclusive,
                 data_format,
                 pooling_type,
                 global_pooling,
                 adaptive,
                 padding_algorithm},
                x_grad);
}

}  // namespace phi
