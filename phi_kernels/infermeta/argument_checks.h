// Checks that the movement, creation and indexing operators share.
#pragma once

#include <cmath>

#include "phi/core/attribute.h"

namespace phi {

// `values` as a shape, whose sizes are not checked yet.
inline DDim ToDims(const char* name, const IntArray& values) {
  PHI_CHECK(values.size() <= DDim::kMaxRank, name, " has ", values.size(),
            " axes; expected at most ", DDim::kMaxRank);
  return DDim(values.begin(), values.end());
}

// Refuses a value whose whole part an integer `dtype` cannot hold.
inline void CheckHolds(DataType dtype, const char* name, const Scalar& value) {
  if (IsFloating(dtype) || dtype == DataType::BOOL) return;
  if (dtype == DataType::INT64 && value.dtype() != DataType::FLOAT64) return;
  const int bits = 8 * SizeOf(dtype);
  const double lowest = dtype == DataType::UINT8 ? 0 : -std::ldexp(1.0, bits - 1);
  const double whole = std::trunc(value.to<double>());
  PHI_CHECK(whole >= lowest && whole < lowest + std::ldexp(1.0, bits), name, " is ",
            value.to<double>(), "; expected a number that ", dtype, " can hold");
}

}  // namespace phi
