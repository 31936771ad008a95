// The values of arange, which its InferMeta checks and its kernels write.
#pragma once

#include "phi/core/attribute.h"

namespace phi::inline rt {

inline bool AreIntegers(const Scalar& start, const Scalar& end, const Scalar& step) {
  return !IsFloating(start.dtype()) && !IsFloating(end.dtype()) && !IsFloating(step.dtype());
}

// The product may wrap, but the sum lies between start and end.
inline int64_t RangeValue(int64_t start, int64_t step, int64_t index) {
  return static_cast<int64_t>(start + static_cast<uint64_t>(step) * index);
}

inline double RangeValue(double start, double step, int64_t index) { return start + step * index; }

}  // namespace phi::inline rt
