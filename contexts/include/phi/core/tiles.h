// The one broadcasting loop of host kernels. It cuts an element-wise operation into short runs of
// neighbouring elements, so that the arithmetic needs to know nothing of shapes and strides.
#pragma once

#include <functional>
#include <span>

#include "phi/core/dense_tensor.h"

namespace phi::inline rt {

// `count` neighbouring elements of the result, and the element of each input that goes with each.
struct Tile {
  static constexpr int kMaxInputs = 3;
  static constexpr int64_t kMaxCount = 2048;

  const void* inputs[kMaxInputs];
  void* out;
  int64_t count;
};

// Whether a row-major result of `count` elements needs no loop: its inputs are a tile as they lie.
inline bool IsOneTile(std::span<const DenseTensor* const> inputs, int64_t count) {
  if (count > Tile::kMaxCount) return false;
  for (const DenseTensor* input : inputs) {
    int64_t stride = 1;
    for (int axis = input->rank() - 1; axis >= 0; stride *= input->dims()[axis--]) {
      if (input->strides()[axis] != stride && input->dims()[axis] != 1) return false;
    }
    if (stride != count) return false;
  }
  return true;
}

// The axis order for a result of shape `dims`. Of the inputs that do not broadcast, the first
// channels-last image gives it, or else the first.
PHI_API DDim ElementwiseOrder(std::span<const DenseTensor* const> inputs, const DDim& dims);

// Covers `out`, which has no gaps in `order`, with tiles, on several threads if that pays. The
// inputs have any dtypes and strides, and broadcast to `out`. `cost_each` is for one element.
PHI_API void ForEachTile(std::span<const DenseTensor* const> inputs, const DenseTensor& out,
                         const DDim& order, int64_t cost_each,
                         const std::function<void(const Tile&)>& visit);

}  // namespace phi::inline rt
