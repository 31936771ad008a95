#include "simd/loops/deep_filter.h"
#include "simd/loops/depthwise.h"
#include "simd/loops/winograd.h"

namespace phi::simd {

constexpr WinogradLoops kWinogradLoops = {Winograd<F2>::kLoops, Winograd<F4>::kLoops,
                                          Winograd<F4, StoredTaps>::kLoops};

const ConvLoops PHI_SIMD_ISA::kConvLoops = {
    .panel_width = kPanelWidth,
    .pack_direct = PackDirect,
    .run_direct = RunDirectInParts,
    .run_depthwise = RunDepthwise,
    .interleave = Interleave,
    .winograd = &kWinogradLoops,
};

}  // namespace phi::simd
