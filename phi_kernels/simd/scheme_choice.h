#pragma once

#include <optional>

#include "phi/core/extras.h"
#include "simd/scheme.h"

namespace phi::simd {

// From conv_algorithm and the shapes. Nothing if no scheme suits them.
std::optional<Method> ChooseMethod(const Extras& extras, Unknown unknown, const ConvGeometry& g);

}  // namespace phi::simd
