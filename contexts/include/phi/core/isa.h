// Which vector instructions the host's kernels may use.
#pragma once

#include "phi/core/abi.h"

namespace phi::inline rt {

// Each includes those before it. kAvx2 has FMA and F16C, and kAvx512 has F, BW, DQ and VL.
enum class Isa { kBaseline, kAvx2, kAvx512 };

// The best that the CPU has and ONEDNN_MAX_CPU_ISA allows. The first call settles it.
PHI_API Isa BestIsa();

// The same for VNNI at the width of BestIsa(), which sums products of 8-bit integers.
PHI_API bool HasVnni();

PHI_API const char* NameOf(Isa isa);

}  // namespace phi::inline rt
