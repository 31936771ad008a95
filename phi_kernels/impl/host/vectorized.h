// Plain loops that need the core's types, and so cannot be in simd/. The compiler makes a second
// copy of one for AVX2, with all that it calls, and vectorises that.
#pragma once

#include "phi/core/isa.h"

namespace phi::inline rt {

// A fused multiply-add rounds once where two operations round twice. So with it, results depend on
// the CPU, which quantization must not.
enum class Fma { kNo, kYes };

#ifdef __x86_64__
template <typename Loop, typename... Args>
[[gnu::target("avx2"), gnu::flatten]] auto RunWithAvx2(const Loop& loop, Args... args) {
  return loop(args...);
}

template <typename Loop, typename... Args>
[[gnu::target("avx2,fma"), gnu::flatten]] auto RunWithAvx2AndFma(const Loop& loop, Args... args) {
  return loop(args...);
}
#endif

// `loop(args...)`. A loop should take what it reads as arguments: a store of bytes could change
// anything that it captures, and then it is not vectorised.
template <Fma kFma = Fma::kNo, typename Loop, typename... Args>
auto RunVectorized(const Loop& loop, Args... args) {
#ifdef __x86_64__
  static const bool has_avx2 = BestIsa() >= Isa::kAvx2;
  if constexpr (kFma == Fma::kYes) {
    if (has_avx2) return RunWithAvx2AndFma(loop, args...);
  } else {
    if (has_avx2) return RunWithAvx2(loop, args...);
  }
#endif
  return loop(args...);
}

}  // namespace phi::inline rt
