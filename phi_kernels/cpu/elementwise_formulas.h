#pragma once

#include "impl/blocks/elementwise_map.h"

namespace phi {

// `operands` holds one element of each input, and then the attributes.
template <typename Value>
using Formula = Value (*)(const Value* operands);

// For double and int64_t.
template <typename Value>
Formula<Value> FormulaOf(Function function);

template <>
Formula<double> FormulaOf(Function function);
template <>
Formula<int64_t> FormulaOf(Function function);

}  // namespace phi
