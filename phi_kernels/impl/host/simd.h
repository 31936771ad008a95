// The loops of simd/, as this CPU runs them.
#pragma once

#include "phi/core/data_type.h"
#include "phi/core/isa.h"
#include "simd/loops.h"

namespace phi {

inline namespace rt {
// `isa` is at most BestIsa().
PHI_API const simd::Loops& LoopsOf(Isa isa);
}  // namespace rt

namespace simd {

inline const Loops& BestLoops() {
  static const Loops& best = LoopsOf(BestIsa());
  return best;
}

// For work on `count` neighbouring floats. Those that cannot fill a wide vector get a narrow one.
inline Isa IsaFor(int64_t count) {
  return BestIsa() == Isa::kAvx512 && count < BestLoops().lanes ? Isa::kAvx2 : BestIsa();
}

inline constexpr const char* kNeedsAvx2 = "it needs AVX2";

inline const TypedLoops& TypedLoopsOf(DataType dtype) {
  return BestLoops().typed[static_cast<int>(dtype)];
}

// Null if there is none.
inline TypedLoop CastLoop(DataType from, DataType to) {
  return TypedLoopsOf(from).cast[static_cast<int>(to)];
}

}  // namespace simd
}  // namespace phi
