// The inner loops of element-wise operators and casts, on raw memory.
#pragma once

#include <cstdint>

namespace phi::simd {

inline constexpr int kMaxInputs = 3, kMaxAttributes = 3;

// One formula over `count` floats of each input, a multiple of the table's lanes. It reads all
// kMaxAttributes attributes. `out` may be one of the inputs.
using FormulaLoop = void (*)(const float* const* inputs, const float* attributes, float* out,
                             int64_t count);

struct FormulaLoops {
#define PHI_FORMULA(name, ...) FormulaLoop name;
#include "simd/formulas/list.h"
};

// Names a formula in the table of any instruction set.
using FormulaId = FormulaLoop FormulaLoops::*;

enum Element {
  kBool,
  kUInt8,
  kInt8,
  kInt16,
  kInt32,
  kInt64,
  kFloat16,
  kBFloat16,
  kFloat32,
  kFloat64,
  kElementCount,
};

// Over any `count` of elements. A bool that is read may be any byte.
using TypedLoop = void (*)(const void* const* inputs, void* out, int64_t count);

// The loops whose inputs have one type of element. Those that it lacks are null.
struct TypedLoops {
#define PHI_PREDICATE(name, ...) TypedLoop name = nullptr;
#include "simd/formulas/predicates.h"
  // Its first input is the condition.
  TypedLoop where = nullptr;
  // By the result's type, with NumPy's results. A 16-bit float goes only to and from float32.
  TypedLoop cast[kElementCount] = {};
};

}  // namespace phi::simd
