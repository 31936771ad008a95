// Map, one element at a time: floats in float64, and integers in int64 that wraps around.
#include "impl/blocks/elementwise_map.h"

#include <limits>

#include "elementwise_formulas.h"

namespace phi {
namespace {

template <typename Value>
void Load(const void* from, DataType dtype, int64_t count, Value* to) {
  VisitDataType(dtype, [&]<typename T>(DataTypeTraits<T>) {
    if constexpr (std::is_same_v<T, bool>) {
      // NumPy lets any byte be viewed as a bool.
      for (int64_t i = 0; i < count; ++i) to[i] = static_cast<const uint8_t*>(from)[i] != 0;
    } else if constexpr (std::is_integral_v<T> == std::is_integral_v<Value>) {
      for (int64_t i = 0; i < count; ++i) to[i] = static_cast<const T*>(from)[i];
    } else {
      Throw(ErrorCode::kInternal, "a formula gets both integers and floats");
    }
  });
}

template <typename Value>
void Store(const Value* from, int64_t count, DataType dtype, void* to) {
  VisitDataType(dtype, [&]<typename T>(DataTypeTraits<T>) {
    if constexpr (std::is_same_v<T, bool> || std::is_integral_v<T> == std::is_integral_v<Value>) {
      for (int64_t i = 0; i < count; ++i) static_cast<T*>(to)[i] = static_cast<T>(from[i]);
    } else {
      Throw(ErrorCode::kInternal, "a formula gives ", dtype, " from another kind of number");
    }
  });
}

template <typename Value>
Value AttributeAs(long double value, DataType dtype) {
  if constexpr (std::is_integral_v<Value>) {
    using Limits = std::numeric_limits<Value>;
    return static_cast<Value>(std::clamp<long double>(value, Limits::min(), Limits::max()));
  } else {
    // As in NumPy, so that a float32 0.1 is not above a threshold of 0.1.
    return dtype == DataType::FLOAT64 ? static_cast<double>(value) : static_cast<float>(value);
  }
}

template <typename Value>
void MapTileAs(std::span<const Step> steps, MapInputs inputs, DataType dtype, const Tile& tile) {
  Value columns[Tile::kMaxInputs][Tile::kMaxCount];
  size_t input_count = inputs.size();
  for (size_t t = 0; t < input_count; ++t) {
    Load(tile.inputs[t], inputs[t]->dtype(), tile.count, columns[t]);
  }
  for (const Step& step : steps) {
    const bool flips_bool = step.function == Function::bitwise_not && dtype == DataType::BOOL;
    const Formula<Value> formula =
        FormulaOf<Value>(flips_bool ? Function::logical_not : step.function);
    Value operands[Tile::kMaxInputs + Step::kMaxAttributes];
    for (int i = 0; i < Step::kMaxAttributes; ++i) {
      operands[input_count + i] = AttributeAs<Value>(step.attributes[i], inputs.back()->dtype());
    }
    for (int64_t i = 0; i < tile.count; ++i) {
      for (size_t t = 0; t < input_count; ++t) operands[t] = columns[t][i];
      columns[0][i] = formula(operands);
    }
    input_count = 1;
  }
  Store(columns[0], tile.count, dtype, tile.out);
}

}  // namespace

template <>
void MapTile<CPUContext>(std::span<const Step> steps, MapInputs inputs, DataType dtype,
                         const Tile& tile) {
  const auto map = IsFloating(inputs.back()->dtype()) ? MapTileAs<double> : MapTileAs<int64_t>;
  map(steps, inputs, dtype, tile);
}

}  // namespace phi

PHI_REGISTER(module) {
  // The 16-bit floats are widened to float32.
  phi::RegisterMapKernels<phi::CPUContext>(module, [](phi::Function, phi::DataType dtype) {
    return dtype != phi::DataType::FLOAT16 && dtype != phi::DataType::BFLOAT16;
  });
}
