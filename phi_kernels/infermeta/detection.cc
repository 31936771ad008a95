#include "argument_checks.h"
#include "phi/ops/indexed_roi_align.h"
#include "phi/ops/roi_align.h"
#include "phi/ops/yolo_box.h"

namespace phi {
namespace {

MetaTensor AlignedRegions(const InferContext& ctx, const MetaTensor& x, const MetaTensor& boxes,
                          int pooled_height, int pooled_width, int sampling_ratio) {
  CheckSameDataType(ctx, boxes, x);
  PHI_CHECK(x.rank() == 4, "x has shape ", x.dims(), "; expected [N, C, H, W]");
  PHI_CHECK(boxes.rank() == 2 && boxes.dims()[1] == 4, "boxes has shape ", boxes.dims(),
            "; expected [R, 4]");
  PHI_CHECK(pooled_height > 0 && pooled_width > 0, "pooled_height and pooled_width are ",
            pooled_height, " and ", pooled_width, "; expected at least 1");
  PHI_CHECK(sampling_ratio <= 1024, "sampling_ratio is ", sampling_ratio,
            "; expected at most 1024");
  return {x.dtype(), {boxes.dims()[0], x.dims()[1], pooled_height, pooled_width}};
}

}  // namespace

void YoloBoxInferMeta(const InferContext& ctx, const MetaTensor& x, const MetaTensor& img_size,
                      const std::vector<int>& anchors, int class_num, float /*conf_thresh*/,
                      int downsample_ratio, bool /*clip_bbox*/, float /*scale_x_y*/, bool iou_aware,
                      float iou_aware_factor, MetaTensor* boxes, MetaTensor* scores) {
  PHI_CHECK(x.rank() == 4, "x has shape ", x.dims(), "; expected [N, C, H, W]");
  PHI_CHECK(!anchors.empty() && anchors.size() % 2 == 0, "anchors has ", anchors.size(),
            " numbers; expected a width and a height for each anchor");
  PHI_CHECK(class_num > 0, "class_num is ", class_num, "; expected at least 1");
  PHI_CHECK(downsample_ratio > 0, "downsample_ratio is ", downsample_ratio,
            "; expected at least 1");
  PHI_CHECK(!iou_aware || (iou_aware_factor >= 0 && iou_aware_factor <= 1), "iou_aware_factor is ",
            iou_aware_factor, "; expected 0 to 1");
  const int64_t batch = x.dims()[0], count = anchors.size() / 2;
  ctx.CheckShape(x, {batch, count * (int64_t{5} + iou_aware + class_num), x.dims()[2], x.dims()[3]},
                 "with 5 + class_num channels for each anchor, and one more if iou_aware");
  CheckIndices("img_size", img_size);
  ctx.CheckShape(img_size, {batch, 2}, "with each image's height and width");
  const int64_t found = count * x.dims()[2] * x.dims()[3];
  *boxes = {x.dtype(), {batch, found, 4}};
  *scores = {x.dtype(), {batch, found, class_num}};
}

void RoiAlignInferMeta(const InferContext& ctx, const MetaTensor& x, const MetaTensor& boxes,
                       const MetaTensor* boxes_num, int pooled_height, int pooled_width,
                       float /*spatial_scale*/, int sampling_ratio, bool /*aligned*/,
                       MetaTensor* out) {
  *out = AlignedRegions(ctx, x, boxes, pooled_height, pooled_width, sampling_ratio);
  PHI_CHECK(boxes_num || x.dims()[0] == 1, "x has ", x.dims()[0],
            " images; expected boxes_num, to say how many boxes each has");
  if (!boxes_num) return;
  CheckIndices("boxes_num", *boxes_num);
  ctx.CheckShape(*boxes_num, {x.dims()[0]}, "with a count for each image");
}

void IndexedRoiAlignInferMeta(const InferContext& ctx, const MetaTensor& x, const MetaTensor& boxes,
                              const MetaTensor& batch_indices, int pooled_height, int pooled_width,
                              float /*spatial_scale*/, int sampling_ratio, bool /*aligned*/,
                              const std::string& mode, MetaTensor* out) {
  *out = AlignedRegions(ctx, x, boxes, pooled_height, pooled_width, sampling_ratio);
  PHI_CHECK(mode == "avg" || mode == "max", "mode is '", mode, "'; expected avg or max");
  CheckIndices("batch_indices", batch_indices);
  ctx.CheckShape(batch_indices, {boxes.dims()[0]}, "with an image for each box");
}

}  // namespace phi
