#include <limits>

#include "argument_checks.h"
#include "phi/ops/multiclass_nms3.h"
#include "phi/ops/non_max_suppression.h"

namespace phi {

void NonMaxSuppressionInferMeta(const InferContext& ctx, const MetaTensor& boxes,
                                const MetaTensor& scores, const MetaTensor& max_per_class,
                                const MetaTensor& iou_threshold, const MetaTensor* score_threshold,
                                bool /*center_point_box*/, MetaTensor* out) {
  PHI_CHECK(scores.rank() == 3, "scores has shape ", scores.dims(),
            "; expected [images, classes, boxes]");
  ctx.CheckShape(boxes, {scores.dims()[0], scores.dims()[2], 4}, "as [images, boxes, 4]");
  CheckIndices("max_per_class", max_per_class);
  for (const MetaTensor* input : {&boxes, &iou_threshold, score_threshold}) {
    if (input) CheckSameDataType(ctx, *input, scores);
  }
  for (const MetaTensor* input : {&max_per_class, &iou_threshold, score_threshold}) {
    PHI_CHECK(!input || input->numel() == 1, ctx.NameOf(*input), " has shape ", input->dims(),
              "; expected one element");
  }
  out->set_dtype(DataType::INT64);
  out->set_dims({MetaTensor::kUnknownSize, 3});
}

void MultiClassNMSInferMeta(const InferContext& ctx, const MetaTensor& bboxes,
                            const MetaTensor& scores, const MetaTensor* rois_num,
                            float /*score_threshold*/, int /*nms_top_k*/, int /*keep_top_k*/,
                            float /*nms_threshold*/, bool /*normalized*/, float /*nms_eta*/,
                            int /*background_label*/, MetaTensor* out, MetaTensor* index,
                            MetaTensor* nms_rois_num) {
  CheckSameDataType(ctx, bboxes, scores);
  const DDim& dims = scores.dims();
  PHI_CHECK(scores.rank() == 3 || (scores.rank() == 2 && rois_num), "scores has shape ", dims,
            "; expected [images, classes, boxes], or [boxes, classes] with rois_num");
  ctx.CheckShape(bboxes, {dims[0], dims[scores.rank() - 1], 4}, "with four sides for each box");
  PHI_CHECK(scores.numel() <= std::numeric_limits<int32_t>::max(), "scores has shape ", dims,
            "; expected fewer than 2^31 elements, as index is int32");
  if (rois_num) {
    CheckIndices("rois_num", *rois_num);
    ctx.CheckShape(*rois_num, {rois_num->numel()}, "with a count for each image");
  }
  out->set_dtype(scores.dtype());
  out->set_dims({MetaTensor::kUnknownSize, 6});
  index->set_dtype(DataType::INT32);
  index->set_dims({MetaTensor::kUnknownSize, 1});
  *nms_rois_num = {DataType::INT32, {scores.rank() == 3 ? dims[0] : rois_num->numel()}};
}

}  // namespace phi
