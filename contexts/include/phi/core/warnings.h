// For a kernel that can go on, but has something to tell the user.
#pragma once

#include <string>

#include "phi/core/abi.h"

namespace phi::inline rt {

// From any thread. Without a handler it goes to standard error.
PHI_API void Warn(const std::string& message);
PHI_API void SetWarningHandler(void (*handler)(const std::string& message));

}  // namespace phi::inline rt
