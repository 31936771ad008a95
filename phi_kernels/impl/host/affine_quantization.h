// Between float32 and integers that stand for (q - zero_point) * scale. The results keep the axis
// order of x.
#pragma once

#include "phi/core/device_context.h"

namespace phi::inline rt {

// Parameters hold one value, or one for each index of `axis`.
PHI_API DenseTensor QuantizedAffine(const DeviceContext& dev_ctx, const DenseTensor& x,
                                    const DenseTensor& scale, const DenseTensor& zero_point,
                                    int axis);
// `zero_point` may be null.
PHI_API DenseTensor DequantizedAffine(const DeviceContext& dev_ctx, const DenseTensor& x,
                                      const DenseTensor& scale, const DenseTensor* zero_point,
                                      int axis);

// Finds the parameters from the range of x.
PHI_API DenseTensor QuantizedDynamically(const DeviceContext& dev_ctx, const DenseTensor& x,
                                         float* scale, uint8_t* zero_point);

}  // namespace phi::inline rt
