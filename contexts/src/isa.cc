#include "phi/core/isa.h"

#include <strings.h>

#include <algorithm>
#include <cstdlib>

#ifdef __x86_64__
#include <cpuid.h>
#endif

namespace phi::inline rt {
namespace {

Isa IsaOfTheCpu() {
#ifdef __x86_64__
  __builtin_cpu_init();
  // Every CPU with these two has F16C, and not every compiler can ask for that by name.
  if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma")) return Isa::kBaseline;
  const bool has_avx512 = __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw") &&
                          __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl");
  return has_avx512 ? Isa::kAvx512 : Isa::kAvx2;
#else
  return Isa::kBaseline;
#endif
}

bool CpuHasVnni([[maybe_unused]] Isa isa) {
#ifdef __x86_64__
  // Not every compiler can ask for AVX-VNNI by name.
  unsigned a = 0, b = 0, c = 0, d = 0;
  if (isa == Isa::kAvx2) return __get_cpuid_count(7, 1, &a, &b, &c, &d) && (a >> 4 & 1);
  return isa == Isa::kAvx512 && __builtin_cpu_supports("avx512vnni");
#else
  return false;
#endif
}

// As oneDNN reads it: in either case, under its older name too, and an unknown word caps nothing.
bool IsCappedAt(const char* name) {
  const char* cap = std::getenv("ONEDNN_MAX_CPU_ISA");
  if (!cap || !*cap) cap = std::getenv("DNNL_MAX_CPU_ISA");
  return cap && strcasecmp(cap, name) == 0;
}

Isa IsaCap() {
  if (IsCappedAt("SSE41") || IsCappedAt("AVX")) return Isa::kBaseline;
  const bool is_avx2 = IsCappedAt("AVX2") || IsCappedAt("AVX2_VNNI") || IsCappedAt("AVX2_VNNI_2");
  return is_avx2 ? Isa::kAvx2 : Isa::kAvx512;
}

}  // namespace

Isa BestIsa() {
  static const Isa best = std::min(IsaOfTheCpu(), IsaCap());
  return best;
}

bool HasVnni() {
  static const bool has =
      CpuHasVnni(BestIsa()) && !IsCappedAt("AVX2") && !IsCappedAt("AVX512_CORE");
  return has;
}

const char* NameOf(Isa isa) {
  constexpr const char* kNames[] = {"baseline", "AVX2", "AVX-512"};
  return kNames[static_cast<int>(isa)];
}

}  // namespace phi::inline rt
