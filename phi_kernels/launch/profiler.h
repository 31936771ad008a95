// phi.profile.
#pragma once

#include "launch/meter.h"

namespace phi::programs {

// Whether a profile is open on this thread.
bool IsProfiling();
// Adds a program's run to each such profile.
void AddToProfiles(const Measurement& run);

}  // namespace phi::programs
