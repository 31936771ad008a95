#pragma once

#include <algorithm>
#include <string>
#include <vector>

#include "phi/infermeta/channels.h"

namespace phi::inline rt {

struct PoolAttrs {
  int spatial_rank;
  std::vector<int64_t> kernel_size;
  const std::vector<int>& strides;
  const std::vector<int>& paddings;
  bool ceil_mode;
  bool exclusive;
  const std::string& data_format;
  const std::string& pooling_type;
  bool global_pooling;
  bool adaptive;
  const std::string& padding_algorithm;
};

// A checked pooling. Global pooling, and adaptive pooling whose sizes divide, become ordinary.
struct PoolGeometry {
  struct Window {
    int64_t begin, end;  // The real elements. There may be none.
    int64_t divisor;     // This axis's factor of an average's divisor.
  };

  ChannelFormat format;
  DDim input, output;  // [N, C, spatial...]
  bool is_max = true;
  bool exclusive = true;
  // Windows differ in size, and the four lists below mean nothing.
  bool adaptive = false;
  DDim kernel, strides, pad_before, pad_after;

  int spatial_rank() const { return input.size() - 2; }

  Window WindowAt(int axis, int64_t index) const {
    const int64_t size = input[axis + 2], count = output[axis + 2];
    if (adaptive) {
      const int64_t begin = index * size / count, end = ((index + 1) * size + count - 1) / count;
      return {begin, end, end - begin};
    }
    const int64_t first = index * strides[axis] - pad_before[axis];
    const int64_t last = std::min(first + kernel[axis], size + pad_after[axis]);
    const int64_t begin = std::clamp<int64_t>(first, 0, size), end = std::clamp(last, begin, size);
    return {begin, end, exclusive ? end - begin : std::max<int64_t>(last - first, 0)};
  }

  // Whether a window holds nothing but padding. If one does, the first or the last does.
  bool HasEmptyWindow() const {
    for (int axis = 0; axis < spatial_rank(); ++axis) {
      for (const int64_t index : {int64_t{0}, output[axis + 2] - 1}) {
        if (const Window window = WindowAt(axis, index); window.begin == window.end) return true;
      }
    }
    return false;
  }

  // How far the last window reaches past the input.
  int64_t PastInput(int axis) const {
    const int64_t reach = (output[axis + 2] - 1) * strides[axis] + kernel[axis];
    return std::max<int64_t>(reach - pad_before[axis] - input[axis + 2], 0);
  }

  // How far ceil_mode's last window reaches past the declared padding.
  int64_t Overhang(int axis) const {
    return std::max<int64_t>(PastInput(axis) - pad_after[axis], 0);
  }
};

// `x` comes as the call has it.
PHI_API PoolGeometry ResolvePool(const DDim& x, const PoolAttrs& attrs);

// From the generated Args of a pool or its gradient, once InferMeta has checked the rank of x.
template <typename Args>
PoolGeometry PoolGeometryOf(const Args& args) {
  return ResolvePool(args.x.dims(), {args.x.rank() - 2,
                                     {args.kernel_size.begin(), args.kernel_size.end()},
                                     args.strides,
                                     args.paddings,
                                     args.ceil_mode,
                                     args.exclusive,
                                     args.data_format,
                                     args.pooling_type,
                                     args.global_pooling,
                                     args.adaptive,
                                     args.padding_algorithm});
}

}  // namespace phi::inline rt
