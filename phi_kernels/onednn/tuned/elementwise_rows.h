// The element-wise functions as float32 vector loops, once for each instruction set.
#pragma once

#include <cmath>
#include <cstring>
#include <numbers>

#include "impl/blocks/elementwise_map.h"

// Clang has no pragma that sets the instruction set of templates and lambdas.
#if defined(__x86_64__) && !defined(__clang__)
#define PHI_WITH_AVX2_ROWS
#endif

namespace phi::inline rt {
namespace onednn {

inline constexpr int64_t kRowMultiple = 8;

// `count` is a multiple of kRowMultiple. `out` may be one of the inputs.
using Row = void (*)(const float* const* inputs, const float* attributes, float* out,
                     int64_t count);

// Null for a function that this backend leaves to `cpu`.
namespace baseline {
Row RowOf(Function function);
}
namespace avx2 {
Row RowOf(Function function);
}

}  // namespace onednn
}  // namespace phi::inline rt
