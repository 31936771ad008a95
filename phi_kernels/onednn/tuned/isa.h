// Which compilation of the loops this CPU runs.
#pragma once

#include "phi/onednn/onednn_context.h"
#include "simd/loops.h"

namespace phi::simd {

enum class Isa { kNone, kAvx2, kAvx512 };

// It asks oneDNN, so that ONEDNN_MAX_CPU_ISA caps our loops too.
inline Isa BestIsa() {
  static const Isa best = [] {
#ifdef __x86_64__
    const auto has = [](int isa) { return (dnnl_get_effective_cpu_isa() & isa) == isa; };
    if (has(dnnl_cpu_isa_avx512_core)) return Isa::kAvx512;
    if (has(dnnl_cpu_isa_avx2) && __builtin_cpu_supports("fma")) return Isa::kAvx2;
#endif
    return Isa::kNone;
  }();
  return best;
}

inline const char* NameOf(Isa isa) { return isa == Isa::kAvx512 ? "AVX-512" : "AVX2"; }

inline constexpr const char* kNeedsAvx2 = "it needs AVX2";

}  // namespace phi::simd

// The table of that name for the best instruction set, which must not be kNone.
#define PHI_SIMD_LOOPS(table)                                                       \
  (::phi::simd::BestIsa() == ::phi::simd::Isa::kAvx512 ? ::phi::simd::avx512::table \
                                                       : ::phi::simd::avx2::table)
