#pragma once

#include <string>

#include "phi/core/abi.h"

namespace phi::inline rt {

// How put_along_axis combines the values that meet in one place.
enum class PutReduction { kAssign, kAdd, kMultiply, kMean, kMin, kMax };

PHI_API PutReduction ParsePutReduction(const std::string& reduce);

}  // namespace phi::inline rt
