// The parts of this compilation's table. Each is defined in the file of its name.
#pragma once

#include "simd/loops.h"

namespace phi::simd::PHI_SIMD_ISA {

extern const FormulaLoops kFormulaLoops;
extern const TypedLoops kTypedLoops[kElementCount];
extern const NormLoops kNormLoops;
extern const BatchNormLoops kBatchNormLoops;
extern const ReductionLoops kReductionLoops;
extern const SoftmaxStepLoops kSoftmaxStepLoops;
extern const ResampleLoops kResampleLoops;
extern const QuantizationLoops kQuantizationLoops;
extern const IntegerLoops kIntegerLoops;
extern const ConvLoops kConvLoops;
extern const MatmulLoops kMatmulLoops;
extern const ConvGradLoops kConvGradLoops;
extern const FilterGradLoops kFilterGradLoops;
extern const PoolLoops kPoolLoops;
extern const SoftmaxLoops kSoftmaxLoops;
extern const AttentionLoops kAttentionLoops;
extern const RecurrentLoops kRecurrentLoops;

}  // namespace phi::simd::PHI_SIMD_ISA
