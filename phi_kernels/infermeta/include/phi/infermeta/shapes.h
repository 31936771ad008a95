#pragma once

#include <optional>
#include <vector>

#include "phi/core/ddim.h"

namespace phi::inline rt {

// NumPy's broadcasting; nothing if the shapes do not fit.
PHI_API std::optional<DDim> Broadcast(const DDim& x, const DDim& y);

// Checks `axis` and counts it from the front. A 0-d tensor counts as 1-d.
PHI_API int ResolveAxis(int axis, int rank);

// Checks `perm` and counts its axes from the front.
PHI_API DDim ResolvePermutation(const std::vector<int>& perm, int rank);

}  // namespace phi::inline rt
