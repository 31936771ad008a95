#include "elementwise_rows.h"

#define PHI_ISA baseline
#define PHI_LANES 4
#include "elementwise_formulas.h"
