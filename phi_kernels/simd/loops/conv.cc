#include "simd/loops/depthwise.h"
#include "simd/loops/direct.h"
#include "simd/loops/winograd.h"

namespace phi::simd {

constexpr WinogradLoops kWinogradLoops = {Winograd<F2>::kLoops, Winograd<F4>::kLoops};

const ConvLoops PHI_SIMD_ISA::kConvLoops = {
    .panel_width = kPanelWidth,
    .pack_direct = PackDirect,
    .run_direct = RunDirect,
    .run_depthwise = RunDepthwise,
    .interleave = Interleave,
    .winograd = &kWinogradLoops,
};

}  // namespace phi::simd
