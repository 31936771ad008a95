// A bilinear sample is a product of one weight for a row and one for a column. So each box lists
// its weighted rows and columns once, and every bin of every channel combines two of those lists.
#include "phi/ops/roi_align.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "impl/host/host_integers.h"
#include "phi/core/kernel_registry.h"
#include "phi/ops/indexed_roi_align.h"

namespace phi {
namespace {

constexpr double kLongestSide = 1 << 20;

struct Sampling {
  float spatial_scale;
  int ratio;
  bool aligned, takes_maximum;
};

// One bin of a box, along one axis.
struct Bin {
  struct Tap {
    int64_t pixel;
    double weight;
  };

  std::vector<Tap> taps;
  int64_t samples = 0;
  bool has_sample_outside = false;  // Such a sample reads as 0.
};

// The box's extent is computed in T, as other runtimes do, since it decides the number of samples.
template <typename T>
void CutIntoBins(T from, T to, int64_t pixels, const Sampling& sampling, std::vector<Bin>& bins) {
  const T shift = sampling.aligned ? 0.5 : 0, start = from * sampling.spatial_scale - shift;
  T side = to * sampling.spatial_scale - shift - start;
  PHI_CHECK(std::abs(side) <= kLongestSide, "boxes holds a side from ", from, " to ", to,
            "; expected one of at most 2^20 pixels");
  if (!sampling.aligned) side = std::max<T>(side, 1);
  const int64_t count = bins.size();
  const int64_t samples =
      sampling.ratio > 0 ? sampling.ratio : std::max<int64_t>(std::ceil(side / count), 0);
  for (int64_t index = 0; index < count; ++index) {
    Bin& bin = bins[index];
    bin.taps.clear();
    bin.samples = samples, bin.has_sample_outside = false;
    for (int64_t sample = index * samples; sample < (index + 1) * samples; ++sample) {
      double at = start + double{side} * (2 * sample + 1) / (2 * count * samples);
      if (at < -1 || at > pixels || pixels == 0) {
        bin.has_sample_outside = true;
        continue;
      }
      at = std::clamp<double>(at, 0, pixels - 1);
      const int64_t low = at, high = std::min(low + 1, pixels - 1);
      for (const Bin::Tap tap : {Bin::Tap{low, 1 - (at - low)}, Bin::Tap{high, at - low}}) {
        // Neighbouring samples share pixels, and a sum needs each only once.
        const auto last = bin.taps.rbegin();
        const auto end = last + (sampling.takes_maximum ? 0 : std::min<size_t>(bin.taps.size(), 2));
        const auto same = std::find_if(last, end, [&](auto& t) { return t.pixel == tap.pixel; });
        same == end ? bin.taps.push_back(tap) : void(same->weight += tap.weight);
      }
    }
  }
}

template <typename T>
double Average(const T* plane, int64_t width, const Bin& rows, const Bin& columns) {
  double sum = 0;
  for (const Bin::Tap& row : rows.taps) {
    double line = 0;
    for (const auto& [column, weight] : columns.taps)
      line += weight * plane[row.pixel * width + column];
    sum += row.weight * line;
  }
  return sum / std::max<int64_t>(rows.samples * columns.samples, 1);
}

template <typename T>
double Largest(const T* plane, int64_t width, const Bin& rows, const Bin& columns) {
  const bool has_zero = rows.has_sample_outside || columns.has_sample_outside ||
                        rows.samples == 0 || columns.samples == 0;
  double largest = has_zero ? 0 : -std::numeric_limits<double>::infinity();
  for (const Bin::Tap& row : rows.taps) {
    for (const auto& [column, weight] : columns.taps) {
      const double value = row.weight * weight * plane[row.pixel * width + column];
      if (value > largest || value != value) largest = value;
    }
  }
  return largest;
}

template <typename T>
void AlignRegions(const DenseTensor& x, const DenseTensor& boxes,
                  const std::vector<int64_t>& images, const Sampling& sampling, const DDim& dims,
                  T* out) {
  const int64_t channels = dims[1], height = x.dims()[2], width = x.dims()[3];
  const int64_t each = channels * dims[2] * dims[3];
  ParallelFor(dims[0], 16 * each, [&](int64_t begin, int64_t end) {
    std::vector<Bin> rows(dims[2]), columns(dims[3]);
    T* to = out + begin * each;
    for (int64_t index = begin; index < end; ++index) {
      const T* box = boxes.data<T>() + 4 * index;
      CutIntoBins(box[0], box[2], width, sampling, columns);
      CutIntoBins(box[1], box[3], height, sampling, rows);
      for (int64_t channel = 0; channel < channels; ++channel) {
        const T* plane = x.data<T>() + (images[index] * channels + channel) * height * width;
        for (const Bin& row : rows) {
          for (const Bin& column : columns) {
            *to++ = sampling.takes_maximum ? Largest(plane, width, row, column)
                                           : Average(plane, width, row, column);
          }
        }
      }
    }
  });
}

}  // namespace

template <typename T, typename Context>
void RoiAlignKernel(const Context& dev_ctx, const DenseTensor& x, const DenseTensor& boxes,
                    const optional<DenseTensor>& boxes_num, int /*pooled_height*/,
                    int /*pooled_width*/, float spatial_scale, int sampling_ratio, bool aligned,
                    DenseTensor* out) {
  std::vector<int64_t> images(boxes.dims()[0]);
  if (boxes_num) {
    const std::vector<int64_t> starts = ReadGroupStarts("boxes_num", *boxes_num, images.size());
    for (size_t i = 0; i + 1 < starts.size(); ++i) {
      std::fill(images.begin() + starts[i], images.begin() + starts[i + 1], i);
    }
  }
  T* result = dev_ctx.template Alloc<T>(out);
  AlignRegions(x, boxes, images, {spatial_scale, sampling_ratio, aligned, false}, out->dims(),
               result);
}

template <typename T, typename Context>
void IndexedRoiAlignKernel(const Context& dev_ctx, const DenseTensor& x, const DenseTensor& boxes,
                           const DenseTensor& batch_indices, int /*pooled_height*/,
                           int /*pooled_width*/, float spatial_scale, int sampling_ratio,
                           bool aligned, const std::string& mode, DenseTensor* out) {
  const std::vector<int64_t> images = ReadIntegers(batch_indices);
  for (int64_t image : images) {
    PHI_CHECK(image >= 0 && image < x.dims()[0], "batch_indices holds ", image,
              "; expected one of the ", x.dims()[0], " images, from 0");
  }
  T* result = dev_ctx.template Alloc<T>(out);
  AlignRegions(x, boxes, images, {spatial_scale, sampling_ratio, aligned, mode == "max"},
               out->dims(), result);
}

}  // namespace phi

PD_REGISTER_KERNEL(roi_align, CPU, ALL_LAYOUT, phi::RoiAlignKernel, float, double) {}
PD_REGISTER_KERNEL(indexed_roi_align, CPU, ALL_LAYOUT, phi::IndexedRoiAlignKernel, float, double) {}
