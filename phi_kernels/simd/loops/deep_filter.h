// The direct convolution for a filter so deep that a panel of it, with the next one on its way,
// would not stay in the second-level cache. The filter is then applied in parts, each a few of its
// rows, and the result of one part is the residual of the next.
#pragma once

#include "simd/loops/direct.h"

namespace phi::simd {
namespace {

constexpr int64_t kLargestPanel = 5 << 14;  // In elements.

void RunDirectInParts(const Convolution& conv, Range pixels, Range panels) {
  // A filter of one row is cut into columns instead.
  const bool by_rows = conv.filter_height > 1;
  const int64_t slices = by_rows ? conv.filter_height : conv.filter_width;
  const int64_t slice_size = (by_rows ? conv.filter_width : 1) * conv.channels * kPanelWidth;
  // A partial panel may repeat channels of the one before, which must not be added to twice.
  if (slices * slice_size <= kLargestPanel || slices == 1 || conv.result_channels % kPanelWidth) {
    return RunDirect(conv, pixels, panels, /*more_weights_follow=*/false);
  }
  const int64_t most = Max(1, kLargestPanel / slice_size);
  for (int64_t panel = panels.begin; panel < panels.end; ++panel) {
    for (int64_t first = 0; first < slices; first += most) {
      const int64_t count = Min(most, slices - first);
      Convolution part = conv;
      if (by_rows) {
        part.filter_height = count, part.pad_top -= first * conv.dilation_y;
      } else {
        part.filter_width = count, part.pad_left -= first * conv.dilation_x;
      }
      // RunDirect skips the earlier panels as if they had only `count` slices.
      part.packed_filter += (panel * (slices - count) + first) * slice_size;
      if (first > 0) part.post_ops.bias = nullptr, part.post_ops.residual = conv.result;
      if (first + count < slices) part.post_ops.kind = PostOps::kNone;
      RunDirect(part, pixels, {panel, panel + 1}, /*more_weights_follow=*/true);
    }
  }
}

}  // namespace
}  // namespace phi::simd
