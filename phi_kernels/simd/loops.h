// The table of loops that each instruction set has.
//
// The files in loops/ are written once, as plain loops or on the vector type of loops/vector.h, and
// cmake/simd.cmake compiles them for each instruction set into a namespace of its name. A further
// set needs a line there, a name here, and its detection in the core.
#pragma once

#include "simd/attention_loops.h"
#include "simd/batch_norm_loops.h"
#include "simd/conv_grad_loops.h"
#include "simd/conv_loops.h"
#include "simd/elementwise_loops.h"
#include "simd/filter_grad_loops.h"
#include "simd/norm_loops.h"
#include "simd/pool_loops.h"
#include "simd/quantization_loops.h"
#include "simd/recurrent_loops.h"
#include "simd/reduction_loops.h"
#include "simd/resample_loops.h"
#include "simd/softmax_loops.h"
#include "simd/softmax_step_loops.h"

namespace phi::simd {

inline constexpr int kMaxLanes = 16;

struct MatmulLoops;   // In matmul_loops.h.
struct IntegerLoops;  // In integer_loops.h.

struct Loops {
  int lanes;
  const FormulaLoops* formulas;
  const TypedLoops* typed;  // By Element.
  const NormLoops* norm;
  const BatchNormLoops* batch_norm;
  const ReductionLoops* reduction;
  const SoftmaxStepLoops* softmax_steps;
  const ResampleLoops* resample;
  const QuantizationLoops* quantization;
  const IntegerLoops* integer;
  // These need fused multiply-add to be worth having, and are null in the baseline's table.
  const ConvLoops* conv = nullptr;
  const MatmulLoops* matmul = nullptr;
  const ConvGradLoops* conv_grad = nullptr;
  const FilterGradLoops* filter_grad = nullptr;
  const PoolLoops* pool = nullptr;
  const SoftmaxLoops* softmax = nullptr;
  const AttentionLoops* attention = nullptr;
  const RecurrentLoops* recurrent = nullptr;
};

namespace baseline {
extern const Loops kLoops;
}
namespace avx2 {
extern const Loops kLoops;
}
namespace avx512 {
extern const Loops kLoops;
}

}  // namespace phi::simd
