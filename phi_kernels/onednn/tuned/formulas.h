// From the Map block's functions to the formulas of simd/.
#pragma once

#include "impl/blocks/elementwise_map.h"
#include "impl/host/simd.h"

namespace phi::simd {

static_assert(kMaxInputs == Tile::kMaxInputs && kMaxAttributes == Step::kMaxAttributes);

// Null for a function that this backend leaves to `cpu`.
inline FormulaId FormulaOf(Function function) {
  switch (function) {
#define PHI_FORMULA(name, ...) \
  case Function::name:         \
    return &FormulaLoops::name;
#include "simd/formulas/list.h"
    default:
      return nullptr;
  }
}

}  // namespace phi::simd
