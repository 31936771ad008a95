#pragma once

#include "phi/core/abi.h"

namespace phi::inline rt {

// Suspends this thread's ForkGuards, for a kernel that waits for the GIL. No lock may be held.
class PHI_API ForkPermit {
 public:
  ForkPermit();
  ForkPermit(const ForkPermit&) = delete;
  ~ForkPermit();

 private:
  int suspended_depth_;
};

}  // namespace phi::inline rt
