// The formulas of simd/formulas/list.h on one double, as `float64::formula::NAME`.
#pragma once

#include <cmath>

namespace phi::float64 {

using V = double;
#define PHI_INLINE inline
// clang-format off
#include "simd/formulas/scalar_math.h"
#include "simd/formulas/functions.h"
// clang-format on
#undef PHI_INLINE

}  // namespace phi::float64
