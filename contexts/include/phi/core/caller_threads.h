#pragma once

#include "phi/core/abi.h"

namespace phi::inline rt {

// The thread count of kernels that this thread calls, ahead of every other setting; 0 for none.
// Returns the one before.
PHI_API int ExchangeCallerThreads(int count);

}  // namespace phi::inline rt
