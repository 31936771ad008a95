// What the host program does to the process as a whole.
#pragma once

#include <cstddef>

#include "phi/core/abi.h"

namespace phi::inline rt {

// Over all frozen storages.
PHI_API size_t CountPackedForms();
// Kernels pack them again when they need them; one that is in use lives until its kernel ends.
PHI_API void DropPackedForms();

// Before exit(), whose static destructors free what other threads' kernels may be reading.
PHI_API void WaitForRunningKernels(int most_seconds);

}  // namespace phi::inline rt
