#include "phi/ops/grid_sample.h"

#include "gradients.h"
#include "phi/ops/grid_sample_grad.h"

namespace phi {

void GridSampleInferMeta(const InferContext& ctx, const MetaTensor& x, const MetaTensor& grid,
                         const std::string& mode, const std::string& padding_mode,
                         bool /*align_corners*/, MetaTensor* out) {
  PHI_CHECK(mode == "bilinear" || mode == "nearest" || mode == "bicubic", "mode is '", mode,
            "'; expected 'bilinear', 'nearest' or 'bicubic'");
  PHI_CHECK(padding_mode == "zeros" || padding_mode == "border" || padding_mode == "reflection",
            "padding_mode is '", padding_mode, "'; expected 'zeros', 'border' or 'reflection'");
  const int rank = x.rank();
  PHI_CHECK(rank == 4 || rank == 5, "x has shape ", x.dims(), "; expected 4 or 5 axes");
  PHI_CHECK(
      grid.rank() == rank && grid.dims()[0] == x.dims()[0] && grid.dims()[rank - 1] == rank - 2,
      "grid has shape ", grid.dims(), "; expected [", x.dims()[0],
      rank == 4 ? ", H, W, 2]" : ", D, H, W, 3]", " for x ", x.dims());
  ctx.CheckOneDataType();
  DDim dims = x.dims();
  for (int axis = 2; axis < rank; ++axis) dims[axis] = grid.dims()[axis - 1];
  *out = {x.dtype(), dims};
  PHI_CHECK(x.numel() > 0 || out->numel() == 0, "x has shape ", x.dims(),
            "; expected pixels to sample");
}

void GridSampleGradInferMeta(const InferContext& ctx, const MetaTensor& x, const MetaTensor& grid,
                             const MetaTensor& out_grad, const std::string& mode,
                             const std::string& padding_mode, bool align_corners,
                             MetaTensor* x_grad, MetaTensor* grid_grad) {
  MetaTensor out;
  GridSampleInferMeta(ctx, x, grid, mode, padding_mode, align_corners, &out);
  ctx.CheckShape(out_grad, out.dims(), kResultShape);
  InferGradient(x, x_grad);
  InferGradient(grid, grid_grad);
}

}  // namespace phi
