#include <cfloat>

#include "argument_checks.h"
#include "gradients.h"
#include "phi/ops/dropout.h"
#include "phi/ops/dropout_grad.h"
#include "phi/ops/gaussian.h"
#include "phi/ops/uniform.h"

namespace phi {
namespace {

void CheckDropout(const Scalar& p, const std::string& mode) {
  PHI_CHECK(p.to<double>() >= 0 && p.to<double>() <= 1, "p is ", p.to<double>(),
            "; expected 0 to 1");
  // The third is the second, as Paddle's Python function spells it.
  PHI_CHECK(
      mode == "upscale_in_train" || mode == "downgrade_in_infer" || mode == "downscale_in_infer",
      "mode is '", mode, "'; expected 'upscale_in_train' or 'downgrade_in_infer'");
}

}  // namespace

void GaussianInferMeta(const InferContext&, const IntArray& shape, double mean, double deviation,
                       int /*seed*/, DataType dtype, MetaTensor* out) {
  PHI_CHECK(std::isfinite(mean), "mean is ", mean, "; expected a finite number");
  PHI_CHECK(std::isfinite(deviation) && deviation >= 0, "std is ", deviation,
            "; expected a finite number that is not negative");
  *out = Created(shape, dtype);
}

void UniformInferMeta(const InferContext&, const IntArray& shape, DataType dtype, const Scalar& min,
                      const Scalar& max, MetaTensor* out) {
  *out = Created(shape, dtype);
  const double low = min.to<double>(), high = max.to<double>();
  const double largest = dtype == DataType::FLOAT16    ? 65504
                         : dtype == DataType::BFLOAT16 ? 0x1.fep127
                         : dtype == DataType::FLOAT32  ? FLT_MAX
                                                       : DBL_MAX / 2;
  PHI_CHECK(-largest <= low && low <= high && high <= largest, "min and max are ", low, " and ",
            high, "; expected them in order, from ", -largest, " to ", largest);
}

void DropoutInferMeta(const InferContext&, const MetaTensor& x, const MetaTensor* seed_tensor,
                      const Scalar& p, const std::string& mode, MetaTensor* out, MetaTensor* mask) {
  CheckDropout(p, mode);
  if (seed_tensor) {
    CheckIndices("seed_tensor", *seed_tensor);
    PHI_CHECK(seed_tensor->numel() == 1, "seed_tensor has shape ", seed_tensor->dims(),
              "; expected one element");
  }
  *out = x;
  *mask = {DataType::UINT8, x.dims()};
}

void DropoutGradInferMeta(const InferContext& ctx, const MetaTensor& mask,
                          const MetaTensor& out_grad, const Scalar& p, const std::string& mode,
                          MetaTensor* x_grad) {
  CheckDropout(p, mode);
  if (mask.dtype() != DataType::UINT8) {
    Throw(ErrorCode::kWrongType, "mask is ", mask.dtype(), "; expected uint8");
  }
  ctx.CheckShape(out_grad, mask.dims(), kResultShape);
  InferGradient(out_grad, x_grad);
}

}  // namespace phi
