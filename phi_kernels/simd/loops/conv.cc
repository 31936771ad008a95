#include "simd/loops/deep_filter.h"
#include "simd/loops/depthwise.h"
#include "simd/loops/few_outputs.h"
#include "simd/loops/winograd.h"

namespace phi::simd {
namespace {

void PackAnyDirect(const FilterView& filter, Range panels, float* packed) {
  if (HasFewOutputs(filter.inputs, filter.outputs)) return PackFewOutputs(filter, packed);
  PackDirect(filter, panels, packed);
}

void RunAnyDirect(const Convolution& conv, Range pixels, Range panels) {
  if (HasFewOutputs(conv.channels, conv.result_channels)) return RunFewOutputs(conv, pixels);
  RunDirectInParts(conv, pixels, panels);
}

}  // namespace

constexpr WinogradLoops kWinogradLoops = {Winograd<F2>::kLoops, Winograd<F4>::kLoops,
                                          Winograd<F4, StoredTaps>::kLoops};

const ConvLoops PHI_SIMD_ISA::kConvLoops = {
    .panel_width = kPanelWidth,
    .pack_direct = PackAnyDirect,
    .run_direct = RunAnyDirect,
    .run_depthwise = RunDepthwise,
    .interleave = Interleave,
    .winograd = &kWinogradLoops,
};

}  // namespace phi::simd
