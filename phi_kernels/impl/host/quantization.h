// Quantization by Paddle's scales. Both host backends use it, so they agree bit for bit.
#pragma once

#include <vector>

#include "impl/host/rescaling.h"

namespace phi::inline rt {

// (x - shift_in) * multiplier / divisor + shift_out
struct ScaleAndShift {
  double shift_in = 0, multiplier = 1, divisor = 1, shift_out = 0;
};

// A float32 `x` is multiplied in float32, as in Paddle, and any other in float64.
PHI_API DenseTensor Requantized(const DeviceContext& dev_ctx, const DenseTensor& x,
                                const ScaleAndShift& map, DataType dtype);

// `x` itself if it is quantized, or else as int8 with one scale, or one for each index of `axis`.
PHI_API DenseTensor Quantized(const DeviceContext& dev_ctx, const DenseTensor& x,
                              const std::vector<float>& scales, int axis);

// What the context's scales and `epilogue` ask for.
PHI_API Rescaling RescalingByExtras(const DeviceContext& dev_ctx, int64_t channels,
                                    const Epilogue& epilogue, DataType dtype);

}  // namespace phi::inline rt
