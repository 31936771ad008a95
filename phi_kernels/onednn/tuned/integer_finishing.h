#pragma once

#include "impl/host/rescaling.h"
#include "simd/integer_loops.h"

namespace phi::simd {

// A rescaling as the integer loops apply it. It holds what `loops` points into.
class LoopRescaling {
 public:
  // Both outlive it.
  LoopRescaling(const Rescaling& rescaling, DenseTensor& result);
  LoopRescaling(const LoopRescaling&) = delete;

  Finishing loops;

 private:
  void InFloats();
  void InFixedPoint();

  const Rescaling& rescaling_;
  DenseTensor& result_;
  std::vector<float> multipliers_, addends_;
  std::vector<int32_t> certain_bits_;
  Finishing::Second second_ = {};
};

}  // namespace phi::simd
