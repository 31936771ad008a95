// Greedy non-maximum suppression. Overlaps are computed in the boxes' own dtype, so that one at the
// threshold falls on the side where the model's own runtime puts it.
#include <algorithm>
#include <limits>

#include "impl/host/host_integers.h"
#include "phi/core/kernel_registry.h"
#include "phi/ops/multiclass_nms3.h"
#include "phi/ops/non_max_suppression.h"

namespace phi {
namespace {

template <typename T>
struct Candidate {
  // The better one is the greater.
  bool operator<(const Candidate& other) const {
    return score < other.score || (score == other.score && index > other.index);
  }

  T score;
  int64_t index;
};

// `extra` is 1 if the box includes its last pixel.
template <typename T>
struct Rectangle {
  Rectangle(T x1, T y1, T x2, T y2, T extra)
      : x1(x1),
        y1(y1),
        x2(x2),
        y2(y2),
        area(x2 < x1 || y2 < y1 ? 0 : (x2 - x1 + extra) * (y2 - y1 + extra)) {}

  T IntersectionOverUnion(const Rectangle& other, T extra) const {
    // One branch, which is nearly always taken, in place of four that are hard to predict.
    if ((other.x1 > x2) | (other.x2 < x1) | (other.y1 > y2) | (other.y2 < y1)) return 0;
    const T shared = (std::min(x2, other.x2) - std::max(x1, other.x1) + extra) *
                     (std::min(y2, other.y2) - std::max(y1, other.y1) + extra);
    return shared / (area + other.area - shared);
  }

  T x1, y1, x2, y2, area;
};

template <typename T, typename Passes>
std::vector<Candidate<T>> CandidatesOf(const T* scores, int64_t count, int64_t step,
                                       Passes passes) {
  std::vector<Candidate<T>> found;
  for (int64_t i = 0; i < count; ++i) {
    if (const T score = scores[i * step]; passes(score)) found.push_back({score, i});
  }
  return found;
}

// The kept candidates, the best first. They come off a heap, since few are usually looked at.
template <typename T, typename BoxAt, typename Suppresses>
std::vector<Candidate<T>> Suppress(std::vector<Candidate<T>> waiting, int64_t most_tried,
                                   int64_t most_kept, BoxAt box_at, Suppresses suppresses) {
  std::vector<Candidate<T>> kept;
  std::vector<Rectangle<T>> boxes;
  std::make_heap(waiting.begin(), waiting.end());
  for (; !waiting.empty() && most_tried-- > 0 && std::ssize(kept) < most_kept; waiting.pop_back()) {
    std::pop_heap(waiting.begin(), waiting.end());
    const Rectangle<T> box = box_at(waiting.back().index);
    const auto hides = [&](const Rectangle<T>& better) {
      return suppresses(better, box, boxes.size());
    };
    if (std::ranges::any_of(boxes, hides)) continue;
    kept.push_back(waiting.back());
    boxes.push_back(box);
  }
  return kept;
}

constexpr int64_t kNoLimit = std::numeric_limits<int64_t>::max();

// One row of multiclass_nms3's results. `row` counts the boxes of all images.
template <typename T>
struct Detection {
  T score;
  int64_t label, row;
};

template <typename T>
void KeepTheBest(std::vector<Detection<T>>& found, int keep_top_k, bool by_row) {
  if (keep_top_k >= 0 && std::ssize(found) > keep_top_k) {
    if (by_row) std::ranges::sort(found, {}, [](auto& d) { return std::pair(d.label, d.row); });
    std::ranges::stable_sort(found, std::greater(), &Detection<T>::score);
    found.resize(keep_top_k);
  }
  std::ranges::stable_sort(found, {}, [=](auto& d) { return std::pair(d.label, by_row * d.row); });
}

}  // namespace

template <typename T, typename Context>
void NonMaxSuppressionKernel(const Context& dev_ctx, const DenseTensor& boxes,
                             const DenseTensor& scores, const DenseTensor& max_per_class,
                             const DenseTensor& iou_threshold,
                             const optional<DenseTensor>& score_threshold, bool center_point_box,
                             DenseTensor* out) {
  const int64_t classes = scores.dims()[1], count = scores.dims()[2];
  const int64_t most = ReadIntegers(max_per_class)[0];
  const T overlap = *iou_threshold.data<T>();
  PHI_CHECK(overlap >= 0 && overlap <= 1, "iou_threshold is ", overlap, "; expected 0 to 1");
  const T lowest = score_threshold ? *score_threshold->template data<T>() : 0;

  std::vector<std::vector<Candidate<T>>> kept(count > 0 ? scores.numel() / count : 0);
  const auto select = [&](int64_t task) {
    const T* own = scores.data<T>() + task * count;
    const auto box_at = [&, first = boxes.data<T>() + task / classes * count * 4](int64_t index) {
      const T* b = first + 4 * index;
      if (center_point_box) {
        return Rectangle<T>(b[0] - b[2] / 2, b[1] - b[3] / 2, b[0] + b[2] / 2, b[1] + b[3] / 2, 0);
      }
      return Rectangle<T>(std::min(b[0], b[2]), std::min(b[1], b[3]), std::max(b[0], b[2]),
                          std::max(b[1], b[3]), 0);
    };
    kept[task] = Suppress(
        score_threshold ? CandidatesOf(own, count, 1, [=](T score) { return score > lowest; })
                        : CandidatesOf(own, count, 1, [](T score) { return score == score; }),
        kNoLimit, most, box_at, [=](const Rectangle<T>& a, const Rectangle<T>& b, size_t) {
          return a.IntersectionOverUnion(b, 0) > overlap && a.area > 0 && b.area > 0;
        });
  };
  ParallelFor(kept.size(), count, [&](int64_t begin, int64_t end) {
    for (int64_t task = begin; task < end; ++task) select(task);
  });

  int64_t total = 0;
  for (const auto& some : kept) total += some.size();
  int64_t* to = dev_ctx.template Alloc<int64_t>(&out->Resize({total, 3}));
  for (int64_t task = 0; task < std::ssize(kept); ++task) {
    for (const Candidate<T>& each : kept[task]) {
      *to++ = task / classes, *to++ = task % classes, *to++ = each.index;
    }
  }
}

template <typename T, typename Context>
void MulticlassNms3Kernel(const Context& dev_ctx, const DenseTensor& bboxes,
                          const DenseTensor& scores, const optional<DenseTensor>& rois_num,
                          float score_threshold, int nms_top_k, int keep_top_k, float nms_threshold,
                          bool normalized, float nms_eta, int background_label, DenseTensor* out,
                          DenseTensor* index, DenseTensor* nms_rois_num) {
  int32_t* counts = dev_ctx.template Alloc<int32_t>(nms_rois_num);
  const bool is_per_class = scores.rank() == 2;  // Each class has boxes of its own.
  const int64_t images = nms_rois_num->numel(), classes = scores.numel() ? scores.dims()[1] : 0;
  const std::vector<int64_t> starts = is_per_class
                                          ? ReadGroupStarts("rois_num", *rois_num, scores.dims()[0])
                                          : std::vector<int64_t>();
  const T extra = normalized ? 0 : 1;

  const auto select = [&](int64_t image, int64_t label) {
    const int64_t count = is_per_class ? starts[image + 1] - starts[image] : scores.dims()[2];
    const int64_t step = is_per_class ? classes : 1;
    const int64_t first_row = is_per_class ? starts[image] * classes + label : image * count;
    const T* own =
        scores.data<T>() + (is_per_class ? first_row : (image * classes + label) * count);
    const auto box_at = [&](int64_t i) {
      const T* b = bboxes.data<T>() + 4 * (first_row + i * step);
      return Rectangle<T>(b[0], b[1], b[2], b[3], extra);
    };
    T overlap = nms_threshold;
    size_t tightened = 0;
    const auto suppresses = [&](const Rectangle<T>& a, const Rectangle<T>& b, size_t kept) {
      for (; tightened < kept; ++tightened) overlap *= nms_eta < 1 && overlap > 0.5 ? nms_eta : 1;
      return !(a.IntersectionOverUnion(b, extra) <= overlap);
    };
    std::vector<Detection<T>> found;
    for (const Candidate<T>& each :
         Suppress(CandidatesOf(own, count, step, [=](T score) { return score > score_threshold; }),
                  nms_top_k < 0 ? kNoLimit : nms_top_k, kNoLimit, box_at, suppresses)) {
      found.push_back({each.score, label, first_row + each.index * step});
    }
    return found;
  };
  std::vector<Detection<T>> all;
  std::vector<std::vector<Detection<T>>> by_class(classes);
  for (int64_t image = 0; image < images; ++image) {
    ParallelFor(classes, bboxes.numel() / images, [&](int64_t begin, int64_t end) {
      for (int64_t label = begin; label < end; ++label) {
        if (label != background_label) by_class[label] = select(image, label);
      }
    });
    std::vector<Detection<T>> found;
    for (const auto& some : by_class) found.insert(found.end(), some.begin(), some.end());
    KeepTheBest(found, keep_top_k, is_per_class);
    counts[image] = found.size();
    all.insert(all.end(), found.begin(), found.end());
  }

  T* to = dev_ctx.template Alloc<T>(&out->Resize({std::ssize(all), 6}));
  int32_t* rows = dev_ctx.template Alloc<int32_t>(&index->Resize({std::ssize(all), 1}));
  for (const Detection<T>& each : all) {
    *to++ = each.label, *to++ = each.score, *rows++ = each.row;
    to = std::copy_n(bboxes.data<T>() + 4 * each.row, 4, to);
  }
}

}  // namespace phi

PD_REGISTER_KERNEL(non_max_suppression, CPU, ALL_LAYOUT, phi::NonMaxSuppressionKernel, float,
                   double) {}
PD_REGISTER_KERNEL(multiclass_nms3, CPU, ALL_LAYOUT, phi::MulticlassNms3Kernel, float, double) {}
