// Walking and copying host tensors of any strides.
#pragma once

#include <array>

#include "phi/core/dense_tensor.h"

namespace phi::inline rt {

// Calls `visit(offsets)` for each index of `dims` in row-major order, with that index's element
// offset under each of the given strides.
template <size_t N, typename Visitor>
void ForEachOffset(const DDim& dims, const std::array<DDim, N>& strides, Visitor&& visit) {
  if (product(dims) == 0) return;
  std::array<int64_t, N> row{}, step{};
  const int last = dims.size() - 1;
  if (last < 0) return visit(row);
  for (size_t t = 0; t < N; ++t) step[t] = strides[t][last];
  DDim index = DDim::Filled(last, 0);
  for (int axis = 0; axis >= 0;) {
    std::array<int64_t, N> offsets = row;
    for (int64_t i = 0, length = dims[last]; i < length; ++i) {
      visit(offsets);
      for (size_t t = 0; t < N; ++t) offsets[t] += step[t];
    }
    for (axis = last - 1; axis >= 0; --axis) {
      const int64_t moved = index[axis] + 1 < dims[axis] ? 1 : -index[axis];
      index[axis] += moved;
      for (size_t t = 0; t < N; ++t) row[t] += moved * strides[t][axis];
      if (moved == 1) break;
    }
  }
}

// `target` has data, and the shape and dtype of `source`.
PHI_API void CopyInto(const DenseTensor& source, DenseTensor* target);
// A new row-major tensor, from any layout.
PHI_API DenseTensor RowMajorCopy(const DenseTensor& tensor);
// `tensor` itself if it has strides.
PHI_API DenseTensor WithStrides(const DenseTensor& tensor);

}  // namespace phi::inline rt
