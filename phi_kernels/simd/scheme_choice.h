#pragma once

#include <optional>

#include "phi/core/extras.h"
#include "simd/scheme.h"

namespace phi::simd {

// From conv_algorithm and the shapes. Nothing if no scheme suits them.
std::optional<Method> ChooseMethod(const Extras& extras, Unknown unknown, const ConvGeometry& g);
// Only if it saves work over the algorithms of convolve.h. `keeps_filter` is as it is there.
std::optional<Method> ChooseForwardMethod(const Extras& extras, const ConvGeometry& g,
                                          bool keeps_filter);

}  // namespace phi::simd
