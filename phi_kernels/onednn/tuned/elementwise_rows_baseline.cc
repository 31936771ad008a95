#include "onednn/tuned/elementwise_rows.h"

#define PHI_ISA baseline
#define PHI_LANES 4
#include "onednn/tuned/elementwise_formulas.h"
