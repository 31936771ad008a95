#pragma once

#include <vector>

#include "phi/core/attribute.h"

namespace phi::inline rt {

// A checked reduction of a tensor of shape `input`.
struct PHI_API Reduction {
  // No axes stand for all of them.
  Reduction(const DDim& input, const std::vector<int64_t>& axes, bool keepdim,
            bool reduce_all = false);

  bool Reduces(int axis) const { return mask >> axis & 1; }
  // Views between the shapes `kept` and `result`.
  DenseTensor AsResult(const DenseTensor& kept_shaped) const;
  DenseTensor AsKept(const DenseTensor& result_shaped) const;

  DDim input, result;
  DDim kept;          // `input`, with size 1 on the reduced axes
  int64_t count = 1;  // The elements that make one of the result.
  unsigned mask = 0;
};

// A row-major tensor as [outer, length, inner]: outer * inner lines along one axis.
struct PHI_API Lines {
  // A 0-d tensor counts as 1-d, and with `flatten` so does any other.
  Lines(const DDim& dims, int64_t axis, bool flatten = false);

  int64_t count() const { return outer * inner; }
  // The offset of a line's first element in a tensor whose lines have `size` elements.
  int64_t First(int64_t line, int64_t size) const {
    return line / inner * size * inner + line % inner;
  }

  int axis = 0;
  int64_t outer = 1, length = 1, inner = 1;
};

}  // namespace phi::inline rt
