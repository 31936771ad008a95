// Plain loops, compiled a second time for AVX2 and chosen at run time.
#pragma once

#include "phi/onednn/onednn_context.h"

namespace phi::inline rt {
namespace onednn {

#ifdef __x86_64__
// With FMA. It asks oneDNN, so that ONEDNN_MAX_CPU_ISA caps this code too.
inline bool MayUseAvx2() {
  static const bool may = (dnnl_get_effective_cpu_isa() & dnnl_cpu_isa_avx2) == dnnl_cpu_isa_avx2 &&
                          __builtin_cpu_supports("fma");
  return may;
}

template <typename Body>
[[gnu::target("avx2,fma"), gnu::flatten]] void RunWithAvx2(const Body& body, int64_t begin,
                                                           int64_t end) {
  body(begin, end);
}
#endif

// ParallelFor, with `body` and all that it calls compiled for the best instruction set.
template <typename Body>
void VectorizedFor(int64_t count, int64_t cost_each, const Body& body) {
  ParallelFor(count, cost_each, [&](int64_t begin, int64_t end) {
#ifdef __x86_64__
    if (MayUseAvx2()) return RunWithAvx2(body, begin, end);
#endif
    body(begin, end);
  });
}

// Folds `term(i)` for i in [0, count). The compiler may not reorder a floating-point fold by
// itself, so this one keeps many running totals, which it can put into vectors.
template <typename Total, typename Term, typename Combine>
Total Fold(int64_t count, Total identity, Term term, Combine combine) {
  constexpr int kLanes = 32;
  Total total = identity;
  int64_t i = 0;
  if (count >= kLanes) {
    Total lanes[kLanes];
    for (int lane = 0; lane < kLanes; ++lane) lanes[lane] = term(lane);
    for (i = kLanes; i + kLanes <= count; i += kLanes) {
      for (int lane = 0; lane < kLanes; ++lane) lanes[lane] = combine(lanes[lane], term(i + lane));
    }
    for (int lane = 0; lane < 8; ++lane) {
      lanes[lane] = combine(combine(lanes[lane], lanes[lane + 8]),
                            combine(lanes[lane + 16], lanes[lane + 24]));
    }
    for (int lane = 0; lane < 8; ++lane) total = combine(total, lanes[lane]);
  }
  for (; i < count; ++i) total = combine(total, term(i));
  return total;
}

}  // namespace onednn
}  // namespace phi::inline rt
