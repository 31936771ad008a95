#pragma once

#include <cstdint>
#include <functional>

#include "phi/core/abi.h"

namespace phi::inline rt {

inline constexpr int kMaxThreads = 1024;

// For all threads of the process. 0 goes back to following OpenMP's own setting.
PHI_API void SetNumThreads(int count);
// How many threads a kernel called from this thread gets.
PHI_API int NumThreads();

// Holds off fork(). Every lock is taken under one, so no child inherits a locked mutex. It nests.
// Never wait for the GIL while holding one: the thread that forks has it.
class PHI_API ForkGuard {
 public:
  ForkGuard();
  ForkGuard(const ForkGuard&) = delete;
  ~ForkGuard();
};

// Surrounds all code that may start OpenMP threads. It applies our thread count, and afterwards
// restores the caller's, since PyTorch shares the runtime with us.
class PHI_API KernelRegion {
 public:
  KernelRegion();
  KernelRegion(const KernelRegion&) = delete;
  ~KernelRegion();

 private:
  ForkGuard fork_guard_;
  int outer_threads_;
  bool outer_dynamic_;
};

// Splits [0, count) into one range a thread, or runs it whole if `count * cost_each`, in
// arithmetic operations, is too small to share.
PHI_API void ParallelFor(int64_t count, int64_t cost_each,
                         const std::function<void(int64_t begin, int64_t end)>& body);

}  // namespace phi::inline rt
