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

// The pools differ only in their rank and in the type of kernel_size.
#define PHI_POOL_PARAMETERS(KernelSize)                                                           \
  const KernelSize &kernel_size, const std::vector<int>&strides, const std::vector<int>&paddings, \
      bool ceil_mode, bool exclusive, const std::string &data_format,                             \
      const std::string &pooling_type, bool global_pooling, bool adaptive,                        \
      const std::string &padding_algorithm
#define PHI_POOL_ATTRS(spatial_rank)                                                      \
  PoolAttrs {                                                                             \
    spatial_rank, {kernel_size.begin(), kernel_size.end()}, strides, paddings, ceil_mode, \
        exclusive, data_format, pooling_type, global_pooling, adaptive, padding_algorithm \
  }
#define PHI_POOL_INFER_META(Name, spatial_rank, KernelSize)                                     \
  void Name##InferMeta(const InferContext& ctx, const MetaTensor& x,                            \
                       PHI_POOL_PARAMETERS(KernelSize), MetaTensor* out) {                      \
    *out = InferPool(ctx, x, PHI_POOL_ATTRS(spatial_rank));                                     \
  }                                                                                             \
  void Name##GradInferMeta(const InferContext& ctx, const MetaTensor& x, const MetaTensor& out, \
                           const MetaTensor& out_grad, PHI_POOL_PARAMETERS(KernelSize),         \
                           MetaTensor* x_grad) {                                                \
    InferPoolGrad(ctx, x, out, out_grad, PHI_POOL_ATTRS(spatial_rank), x_grad);                 \
  }

PHI_POOL_INFER_META(Pool2D, 2, IntArray)
PHI_POOL_INFER_META(Pool3D, 3, std::vector<int>)

}  // namespace phi
