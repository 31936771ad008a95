#include "simd/loops/depthwise.h"
#include "simd/loops/direct.h"
#include "simd/loops/winograd.h"

namespace phi::simd {

const ConvLoops PHI_SIMD_ISA::kConvLoops = {
    .panel_width = kPanelWidth,
    .pack_direct = PackDirect,
    .run_direct = RunDirect,
    .run_depthwise = RunDepthwise,
    .interleave = Interleave,
    .f2 = Winograd<F2>::kLoops,
    .f4 = Winograd<F4>::kLoops,
};

}  // namespace phi::simd
