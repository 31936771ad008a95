// Whatever other files share comes first, so that it is compiled for every CPU.
#include "onednn/tuned/elementwise_rows.h"

#ifdef PHI_WITH_AVX2_ROWS
#pragma GCC target("avx2,fma")
#define PHI_ISA avx2
#define PHI_LANES 8
#include "onednn/tuned/elementwise_formulas.h"
#endif
