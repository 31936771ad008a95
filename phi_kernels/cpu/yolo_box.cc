#include "phi/ops/yolo_box.h"

#include <algorithm>
#include <cmath>

#include "impl/host/host_integers.h"
#include "phi/core/kernel_registry.h"

namespace phi {

template <typename T, typename Context>
void YoloBoxKernel(const Context& dev_ctx, const DenseTensor& x, const DenseTensor& img_size,
                   const std::vector<int>& anchors, int class_num, float conf_thresh,
                   int downsample_ratio, bool clip_bbox, float scale_x_y, bool iou_aware,
                   float iou_aware_factor, DenseTensor* boxes, DenseTensor* scores) {
  const int64_t count = anchors.size() / 2, channels = x.dims()[1];
  const int64_t height = x.dims()[2], width = x.dims()[3], cells = height * width;
  const std::vector<int64_t> sizes = ReadIntegers(img_size);
  T* const all_boxes = dev_ctx.template Alloc<T>(boxes);
  T* const all_scores = dev_ctx.template Alloc<T>(scores);
  const auto sigmoid = [](double value) { return 1 / (1 + std::exp(-value)); };

  const auto decode = [&](int64_t found) {
    const int64_t cell = found % cells, anchor = found / cells % count,
                  image = found / cells / count;
    const T* first = x.data<T>() + image * channels * cells + cell;
    const T* own = first + (iou_aware * count + anchor * (int64_t{5} + class_num)) * cells;
    T *box = all_boxes + 4 * found, *score = all_scores + class_num * found;
    double confidence = sigmoid(own[4 * cells]);
    if (iou_aware) {
      confidence = std::pow(confidence, 1.0 - iou_aware_factor) *
                   std::pow(sigmoid(first[anchor * cells]), iou_aware_factor);
    }
    if (confidence < conf_thresh) {
      std::fill_n(box, 4, 0);
      std::fill_n(score, class_num, 0);
      return;
    }
    for (int axis : {0, 1}) {  // x, then y
      const double pixels = sizes[2 * image + 1 - axis],
                   cell_size = pixels / (axis ? height : width);
      const double offset = (sigmoid(own[axis * cells]) - 0.5) * scale_x_y + 0.5;
      const double centre = ((axis ? cell / width : cell % width) + offset) * cell_size;
      const double reach = std::exp(double{own[(2 + axis) * cells]}) * anchors[2 * anchor + axis] *
                           cell_size / downsample_ratio / 2;
      box[axis] = clip_bbox ? std::max(centre - reach, 0.0) : centre - reach;
      box[2 + axis] = clip_bbox ? std::min(centre + reach, pixels - 1) : centre + reach;
    }
    for (int64_t i = 0; i < class_num; ++i) score[i] = confidence * sigmoid(own[(5 + i) * cells]);
  };
  ParallelFor(boxes->numel() / 4, class_num, [&](int64_t begin, int64_t end) {
    for (int64_t found = begin; found < end; ++found) decode(found);
  });
}

}  // namespace phi

PD_REGISTER_KERNEL(yolo_box, CPU, ALL_LAYOUT, phi::YoloBoxKernel, float, double) {}
