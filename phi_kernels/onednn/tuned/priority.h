#pragma once

#include "phi/core/kernel.h"

namespace phi::simd {

// For the registration of a kernel of ours that shares its key with one of the backend's others. It
// is tried first, and leaves them the calls for which `why_not` gives a reason.
inline void Prefer(Kernel* kernel, phi::WhyNot why_not) {
  kernel->SetName("simd");
  kernel->SetPriority(1);
  kernel->SetWhyNot(why_not);
}

}  // namespace phi::simd
