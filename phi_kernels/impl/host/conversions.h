// Host loops that change the dtype of tensors without gaps.
#pragma once

#include <functional>

#include "phi/core/device_context.h"

namespace phi::inline rt {

// `count` elements of `x` from the `first` in memory on.
PHI_API void LoadDoubles(const DenseTensor& x, int64_t first, int64_t count, double* values);
// The reverse. 8-bit integers are rounded half to even and saturate, and NaN becomes 0.
PHI_API void StoreDoubles(const double* values, int64_t first, int64_t count, DenseTensor& x);

// Fills `to` from `from`, which has no gaps and the same axis order.
using Converter = std::function<void(const DenseTensor& from, DenseTensor& to)>;

// A `dtype` tensor that `convert` makes of `x`. A constant keeps it under `variant`, as a constant.
PHI_API DenseTensor Converted(const DeviceContext& dev_ctx, const DenseTensor& x, DataType dtype,
                              size_t variant, const Converter& convert);

// Between float32 and a 16-bit float, or `x` itself if it has that dtype.
PHI_API DenseTensor ConvertFloats(const DeviceContext& dev_ctx, const DenseTensor& x,
                                  DataType dtype);

}  // namespace phi::inline rt
