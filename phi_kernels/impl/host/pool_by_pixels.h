// Pooling on the host that adds up whole pixels in float64.
#pragma once

#include "phi/core/device_context.h"
#include "phi/infermeta/pool_geometry.h"

namespace phi::inline rt {

struct Regridding;

// `x` is channels-last. It is int8 or uint8, whose average is rounded half to even, or float32 for
// an average. With `grids`, that is the average of the real numbers that the integers stand for.
PHI_API DenseTensor PoolByPixels(const DeviceContext& dev_ctx, const PoolGeometry& g,
                                 const DenseTensor& x, const Regridding* grids = nullptr);

}  // namespace phi::inline rt
