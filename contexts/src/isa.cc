#include "phi/core/isa.h"

#include <strings.h>

#include <algorithm>
#include <cstdlib>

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

// As oneDNN reads it: in either case, under its older name too, and an unknown word caps nothing.
Isa IsaCap() {
  const char* cap = std::getenv("ONEDNN_MAX_CPU_ISA");
  if (!cap || !*cap) cap = std::getenv("DNNL_MAX_CPU_ISA");
  const auto is = [&](const char* name) { return cap && strcasecmp(cap, name) == 0; };
  if (is("SSE41") || is("AVX")) return Isa::kBaseline;
  return is("AVX2") || is("AVX2_VNNI") || is("AVX2_VNNI_2") ? Isa::kAvx2 : Isa::kAvx512;
}

}  // namespace

Isa BestIsa() {
  static const Isa best = std::min(IsaOfTheCpu(), IsaCap());
  return best;
}

const char* NameOf(Isa isa) {
  constexpr const char* kNames[] = {"baseline", "AVX2", "AVX-512"};
  return kNames[static_cast<int>(isa)];
}

}  // namespace phi::inline rt
