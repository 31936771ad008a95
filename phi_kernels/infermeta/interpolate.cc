#include "gradients.h"
#include "phi/infermeta/resampling.h"
#include "phi/ops/bicubic_interp.h"
#include "phi/ops/bicubic_interp_grad.h"
#include "phi/ops/bilinear_interp.h"
#include "phi/ops/bilinear_interp_grad.h"
#include "phi/ops/linear_interp.h"
#include "phi/ops/linear_interp_grad.h"
#include "phi/ops/nearest_interp.h"
#include "phi/ops/nearest_interp_grad.h"
#include "phi/ops/resize.h"
#include "phi/ops/resize_grad.h"
#include "phi/ops/trilinear_interp.h"
#include "phi/ops/trilinear_interp_grad.h"

namespace phi {
namespace {

MetaTensor InferInterp(const char* method, int least_rank, int most_rank, const MetaTensor& x,
                       const InterpAttrs& attrs) {
  PHI_CHECK(attrs.interp_method == method, "interp_method is '", attrs.interp_method,
            "'; expected '", method, "'");
  PHI_CHECK(x.rank() >= least_rank && x.rank() <= most_rank, "x has shape ", x.dims(),
            "; expected ", least_rank, most_rank > least_rank ? StrCat(" or ", most_rank) : "",
            " axes");
  return {x.dtype(), ResolveInterp(x.dims(), attrs).output};
}

void InferResampleGrad(const InferContext& ctx, const MetaTensor& x, const MetaTensor& out,
                       const MetaTensor& out_grad, MetaTensor* x_grad) {
  ctx.CheckOneDataType();
  ctx.CheckShape(out_grad, out.dims(), kResultShape);
  InferGradient(x, x_grad);
}

}  // namespace

// Paddle's five operators differ only in their method and their ranks.
#define PHI_INTERP_INFER_META(Name, method, least_rank, most_rank)                             \
  void Name##InterpInferMeta(const InferContext&, const MetaTensor& x, PHI_INTERP_PARAMETERS,  \
                             MetaTensor* output) {                                             \
    *output = InferInterp(method, least_rank, most_rank, x, PHI_INTERP_ATTRS);                 \
  }                                                                                            \
  void Name##InterpGradInferMeta(const InferContext& ctx, const MetaTensor& x,                 \
                                 const MetaTensor& output_grad, PHI_INTERP_PARAMETERS,         \
                                 MetaTensor* x_grad) {                                         \
    const MetaTensor output = InferInterp(method, least_rank, most_rank, x, PHI_INTERP_ATTRS); \
    InferResampleGrad(ctx, x, output, output_grad, x_grad);                                    \
  }

PHI_INTERP_INFER_META(Linear, "linear", 3, 3)
PHI_INTERP_INFER_META(Bilinear, "bilinear", 4, 4)
PHI_INTERP_INFER_META(Trilinear, "trilinear", 5, 5)
PHI_INTERP_INFER_META(Bicubic, "bicubic", 4, 4)
PHI_INTERP_INFER_META(Nearest, "nearest", 4, 5)

void ResizeInferMeta(const InferContext&, const MetaTensor& x, const IntArray& sizes,
                     const std::vector<double>& scales, const std::string& mode,
                     const std::string& coordinate_transformation_mode,
                     const std::string& nearest_mode, double cubic_coeff_a, bool exclude_outside,
                     bool antialias, MetaTensor* out) {
  const Resampling r =
      ResolveResize(x.dims(), {sizes, scales, mode, coordinate_transformation_mode, nearest_mode,
                               cubic_coeff_a, exclude_outside, antialias});
  if (!IsFloating(x.dtype()) && r.filter != Resampling::kNearest) {
    Throw(ErrorCode::kWrongType, "x is ", x.dtype(), "; mode '", mode, "' needs a float dtype");
  }
  *out = {x.dtype(), r.output};
}

void ResizeGradInferMeta(const InferContext& ctx, const MetaTensor& x, const MetaTensor& out_grad,
                         const IntArray& sizes, const std::vector<double>& scales,
                         const std::string& mode, const std::string& coordinate_transformation_mode,
                         const std::string& nearest_mode, double cubic_coeff_a,
                         bool exclude_outside, bool antialias, MetaTensor* x_grad) {
  MetaTensor out;
  ResizeInferMeta(ctx, x, sizes, scales, mode, coordinate_transformation_mode, nearest_mode,
                  cubic_coeff_a, exclude_outside, antialias, &out);
  InferResampleGrad(ctx, x, out, out_grad, x_grad);
}

}  // namespace phi
