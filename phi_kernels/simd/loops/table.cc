#include "simd/loops/table.h"

namespace phi::simd {

static_assert(kMaxLanes % PHI_SIMD_LANES == 0);

const Loops PHI_SIMD_ISA::kLoops = {
    .lanes = PHI_SIMD_LANES,
    .formulas = &kFormulaLoops,
    .typed = kTypedLoops,
    .norm = &kNormLoops,
    .batch_norm = &kBatchNormLoops,
    .reduction = &kReductionLoops,
    .softmax_steps = &kSoftmaxStepLoops,
    .resample = &kResampleLoops,
    .quantization = &kQuantizationLoops,
    .integer = &kIntegerLoops,
#ifndef PHI_SIMD_BASELINE
    .conv = &kConvLoops,
    .matmul = &kMatmulLoops,
    .conv_grad = &kConvGradLoops,
    .filter_grad = &kFilterGradLoops,
    .pool = &kPoolLoops,
    .softmax = &kSoftmaxLoops,
    .attention = &kAttentionLoops,
    .recurrent = &kRecurrentLoops,
#endif
};

}  // namespace phi::simd
