#pragma once

#include <string>
#include <vector>

#include "phi/infermeta/epilogue.h"

namespace phi::inline rt {

// The rows and columns that fc's padding_weights adds to w.
inline constexpr int64_t kFcPadding = 4;

// fc's activation, which either activation_type or the extras name.
PHI_API Activation ResolveFcActivation(const Extras& extras, const std::string& activation_type);

// One of fused_matmul's reshapes. A 0 copies a size, one -1 takes the rest, and no list does
// nothing.
PHI_API DDim ResolveFusedReshape(const DDim& dims, const std::vector<int>& shape);
// One of its transposes.
PHI_API DDim ResolveFusedTranspose(int rank, const std::vector<int>& perm);

}  // namespace phi::inline rt
