#pragma once

#include <algorithm>

#include "phi/core/error.h"

namespace phi::inline rt {

// As ResolveAxis, for an axis that may not fit an int.
inline int ResolveWideAxis(int64_t axis, int rank) {
  const int count = std::max(rank, 1);
  PHI_CHECK(axis >= -count && axis < count, "axis is ", axis, "; expected ", -count, " to ",
            count - 1, " for a ", rank, "-d tensor");
  return axis < 0 ? axis + count : axis;
}

}  // namespace phi::inline rt
