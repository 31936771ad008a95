// Dispatch for callers that repeat or measure calls, such as programs and the profiler.
#pragma once

#include "phi/core/call.h"

namespace phi::inline rt {

// Whether `kernel` has work to do in this call, and takes each input in the layout that it has.
PHI_API bool NeedsNoPreparation(const Kernel& kernel, const Call& call);
// The kernel alone, for such a call. The caller holds a KernelRegion.
PHI_API void RunPrepared(const Kernel& kernel, const Call& call);

// Stands in for Execute on one thread. Calls made while it runs go to the real Execute.
using Executor = const Kernel& (*)(const Call& call);
// Returns the previous one. Null is none.
PHI_API Executor SetThreadExecutor(Executor executor);

class WithoutThreadExecutor {
 public:
  WithoutThreadExecutor() : hidden_(SetThreadExecutor(nullptr)) {}
  WithoutThreadExecutor(const WithoutThreadExecutor&) = delete;
  ~WithoutThreadExecutor() { SetThreadExecutor(hidden_); }

 private:
  Executor hidden_;
};

}  // namespace phi::inline rt
