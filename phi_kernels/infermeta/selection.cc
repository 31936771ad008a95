// Operators whose result has a size that depends on the data.
#include "argument_checks.h"
#include "gradients.h"
#include "phi/infermeta/shapes.h"
#include "phi/ops/masked_select.h"
#include "phi/ops/masked_select_grad.h"
#include "phi/ops/nonzero.h"

namespace phi {
namespace {

// The size that Paddle's MetaTensor takes too.
constexpr int64_t kSizeFromData = -1;

void CheckSelection(const MetaTensor& x, const MetaTensor& mask) {
  if (mask.dtype() != DataType::BOOL) {
    Throw(ErrorCode::kWrongType, "mask is ", mask.dtype(), "; expected bool");
  }
  const std::optional<DDim> dims = Broadcast(x.dims(), mask.dims());
  PHI_CHECK(dims, "x has shape ", x.dims(), " and mask ", mask.dims(), ", which do not broadcast");
  static_cast<void>(MetaTensor(x.dtype(), *dims));  // It refuses too many elements.
}

}  // namespace

void NonZeroInferMeta(const InferContext&, const MetaTensor& condition, MetaTensor* out) {
  out->set_dtype(DataType::INT64);
  out->set_dims({kSizeFromData, condition.rank()});
}

void MaskedSelectInferMeta(const InferContext&, const MetaTensor& x, const MetaTensor& mask,
                           MetaTensor* out) {
  CheckSelection(x, mask);
  out->set_dtype(x.dtype());
  out->set_dims({kSizeFromData});
}

void MaskedSelectGradInferMeta(const InferContext& ctx, const MetaTensor& x, const MetaTensor& mask,
                               const MetaTensor& out_grad, MetaTensor* x_grad) {
  CheckSelection(x, mask);
  CheckSameDataType(ctx, out_grad, x);
  PHI_CHECK(out_grad.rank() == 1, "out_grad has shape ", out_grad.dims(), "; expected a vector");
  InferGradient(x, x_grad);
}

}  // namespace phi
