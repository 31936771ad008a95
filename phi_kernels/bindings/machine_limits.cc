// One thread's peak rates of arithmetic and of copying, which the benchmark compares kernels with.
#include <algorithm>
#include <chrono>
#include <cstring>
#include <vector>

#include "bindings/function.h"
#include "phi/core/isa.h"

namespace {

template <typename Work>
double CallsPerSecond(double seconds, Work work) {
  using Clock = std::chrono::steady_clock;
  work();
  const auto start = Clock::now();
  for (double calls = 1;; ++calls) {
    work();
    const std::chrono::duration<double> elapsed = Clock::now() - start;
    if (elapsed.count() >= seconds) return calls / elapsed.count();
  }
}

#ifdef __x86_64__
constexpr int kSteps = 10000;
constexpr int kChains = 12;  // Enough to hide the latency of two FMA units.

// In assembly, so that no compiler flag changes what is measured.
#define PHI_FMA_LOOP(name, reg)                                                                 \
  void name() {                                                                                 \
    int steps = kSteps;                                                                         \
    asm volatile(                                                                               \
        "vzeroall\n1:\n.irp chain,0,1,2,3,4,5,6,7,8,9,10,11\n"                                  \
        "vfmadd231ps %%" reg "14, %%" reg "15, %%" reg                                          \
        "\\chain\n"                                                                             \
        ".endr\ndec %0\njnz 1b\nvzeroupper"                                                     \
        : "+r"(steps)                                                                           \
        :                                                                                       \
        : "cc", "xmm0", "xmm1", "xmm2", "xmm3", "xmm4", "xmm5", "xmm6", "xmm7", "xmm8", "xmm9", \
          "xmm10", "xmm11", "xmm12", "xmm13", "xmm14", "xmm15");                                \
  }
PHI_FMA_LOOP(FmaLoop256, "ymm")
PHI_FMA_LOOP(FmaLoop512, "zmm")
#endif

double FmaRate([[maybe_unused]] double seconds) {
#ifdef __x86_64__
  constexpr double kFlopsPerLane = 2.0 * kChains * kSteps;
  if (phi::BestIsa() == phi::Isa::kAvx512) {
    return 16 * kFlopsPerLane * CallsPerSecond(seconds, FmaLoop512);
  }
  if (phi::BestIsa() == phi::Isa::kAvx2)
    return 8 * kFlopsPerLane * CallsPerSecond(seconds, FmaLoop256);
#endif
  return 0;
}

struct alignas(64) CacheLine {
  char bytes[64];
};

#ifdef __x86_64__
[[gnu::target("avx")]] void CopyByVectors(const CacheLine* from, CacheLine* to, size_t lines) {
  using Vector [[gnu::vector_size(32), gnu::may_alias]] = float;
  for (size_t i = 0; i < 2 * lines; i += 2) {
    reinterpret_cast<volatile Vector*>(to)[i] = reinterpret_cast<const Vector*>(from)[i];
    reinterpret_cast<volatile Vector*>(to)[i + 1] = reinterpret_cast<const Vector*>(from)[i + 1];
  }
}
#endif

// The better of memcpy and a plain loop; which one wins depends on the CPU and the size.
double CopyRate(size_t bytes, double seconds) {
  // Whole pages, and half a page between the two: at nearly equal offsets, loads wait for stores.
  constexpr size_t kPage = 4096 / sizeof(CacheLine);
  const size_t lines = (bytes / 4096 + 1) * kPage;
  std::vector<CacheLine> memory(2 * lines + kPage / 2);
  const CacheLine* from = memory.data();
  CacheLine* to = memory.data() + lines + kPage / 2;
  double calls = CallsPerSecond(seconds, [&] {
    std::memcpy(to, from, lines * sizeof(CacheLine));
    asm volatile("" : : "r"(to) : "memory");  // The copy must really happen.
  });
#ifdef __x86_64__
  if (phi::BestIsa() >= phi::Isa::kAvx2) {
    calls = std::max(calls, CallsPerSecond(seconds, [&] { CopyByVectors(from, to, lines); }));
  }
#endif
  return 2.0 * lines * sizeof(CacheLine) * calls;
}

}  // namespace

PHI_BINDINGS(module) {
  const pybind11::call_guard<pybind11::gil_scoped_release> without_gil;
  module.def("fma_rate", FmaRate, without_gil);
  module.def("copy_rate", CopyRate, without_gil);
}
