// Checks that several families of operators share.
#pragma once

#include <cmath>

#include "phi/core/attribute.h"
#include "phi/core/infer_context.h"

namespace phi {

// `values` as a shape, whose sizes are not checked yet.
inline DDim ToDims(const char* name, const IntArray& values) {
  PHI_CHECK(values.size() <= DDim::kMaxRank, name, " has ", values.size(),
            " axes; expected at most ", DDim::kMaxRank);
  return DDim(values.begin(), values.end());
}

inline MetaTensor Created(const IntArray& shape, DataType dtype) {
  if (dtype == DataType::UNDEFINED) Throw(ErrorCode::kWrongType, "dtype is None; expected a dtype");
  return {dtype, ToDims("shape", shape)};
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

inline void CheckIndices(const char* name, const MetaTensor& indices) {
  if (IsFloating(indices.dtype()) || indices.dtype() == DataType::BOOL) {
    Throw(ErrorCode::kWrongType, name, " is ", indices.dtype(), "; expected an integer dtype");
  }
}

inline void CheckSameDataType(const InferContext& ctx, const MetaTensor& input,
                              const MetaTensor& like) {
  if (input.dtype() == like.dtype()) return;
  Throw(ErrorCode::kWrongType, ctx.NameOf(input), " is ", input.dtype(), " but ", ctx.NameOf(like),
        " is ", like.dtype(), "; cast them to one dtype");
}

}  // namespace phi
