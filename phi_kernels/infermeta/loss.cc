#include "gradients.h"
#include "phi/infermeta/shapes.h"
#include "phi/ops/cross_entropy_with_softmax.h"
#include "phi/ops/cross_entropy_with_softmax_grad.h"

namespace phi {
namespace {

MetaTensor InferLoss(const InferContext& ctx, const MetaTensor& scores, const MetaTensor& label,
                     bool soft_label, int axis) {
  PHI_CHECK(scores.rank() > 0, ctx.NameOf(scores), " has shape []; expected an axis of classes");
  axis = ResolveAxis(axis, scores.rank());
  DDim kept = scores.dims(), dropped;
  kept[axis] = 1;
  for (int i = 0; i < scores.rank(); ++i) {
    if (i != axis) dropped.push_back(kept[i]);
  }
  const MetaTensor loss(scores.dtype(), kept);
  PHI_CHECK(scores.dims()[axis] > 0 || loss.numel() == 0, ctx.NameOf(scores), " has shape ",
            scores.dims(), "; expected at least one class on axis ", axis);
  if (IsFloating(label.dtype()) != soft_label || label.dtype() == DataType::BOOL) {
    Throw(ErrorCode::kWrongType, "label is ", label.dtype(), "; expected ",
          soft_label ? "floats, since soft_label is set" : "integers, or floats with soft_label");
  }
  if (soft_label) {
    ctx.CheckShape(label, scores.dims(), "a weight for each class");
  } else {
    PHI_CHECK(label.dims() == kept || label.dims() == dropped, "label has shape ", label.dims(),
              "; expected ", kept, " or ", dropped, ", a class for each row");
  }
  return loss;
}

}  // namespace

void CrossEntropyWithSoftmaxInferMeta(const InferContext& ctx, const MetaTensor& input,
                                      const MetaTensor& label, bool soft_label,
                                      bool /*use_softmax*/, bool /*numeric_stable_mode*/,
                                      int /*ignore_index*/, int axis, MetaTensor* softmax,
                                      MetaTensor* loss) {
  *loss = InferLoss(ctx, input, label, soft_label, axis);
  *softmax = input;
}

void CrossEntropyWithSoftmaxGradInferMeta(const InferContext& ctx, const MetaTensor& label,
                                          const MetaTensor& softmax, const MetaTensor& loss_grad,
                                          bool soft_label, bool /*use_softmax*/,
                                          bool /*numeric_stable_mode*/, int /*ignore_index*/,
                                          int axis, MetaTensor* input_grad) {
  const MetaTensor loss = InferLoss(ctx, softmax, label, soft_label, axis);
  if (loss_grad.dtype() != loss.dtype()) {
    Throw(ErrorCode::kWrongType, "loss_grad is ", loss_grad.dtype(), "; expected ", loss.dtype());
  }
  ctx.CheckShape(loss_grad, loss.dims(), kResultShape);
  InferGradient(softmax, input_grad);
}

}  // namespace phi
