// Which dtypes a convolution, a matrix product or a pooling takes and gives.
#pragma once

#include "phi/core/infer_context.h"

namespace phi::inline rt {

inline bool IsQuantized(DataType dtype) {
  return dtype == DataType::INT8 || dtype == DataType::UINT8;
}

inline bool IsHalf(DataType dtype) {
  return dtype == DataType::FLOAT16 || dtype == DataType::BFLOAT16;
}

// Refuses an onednn_data_type that contradicts an 8-bit `input`.
PHI_API void CheckPrecision(const InferContext& ctx, const MetaTensor& input);

// Checks the dtypes and Scale_* extras of a product with that many output channels, and returns
// the dtype of its result. `bias` may be null.
PHI_API DataType InferProductType(const InferContext& ctx, const MetaTensor& input,
                                  const MetaTensor& weights, const MetaTensor* bias,
                                  int64_t channels);

}  // namespace phi::inline rt
