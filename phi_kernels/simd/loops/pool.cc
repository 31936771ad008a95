#include "simd/loops/pool_pixels.h"
#include "simd/loops/pool_planes.h"

namespace phi::simd {

const PoolLoops PHI_SIMD_ISA::kPoolLoops = {
    .lanes = kLanes,
    .pixels = Pixels,
    .planes = PoolPlanes,
    .whole_planes = WholePlanes,
};

}  // namespace phi::simd
