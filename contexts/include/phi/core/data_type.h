#pragma once

#include <cstddef>
#include <cstdint>
#include <string>

#include "phi/core/error.h"
#include "phi/core/half.h"

// Calls _(enumerator, C++ type, NumPy's name) for every dtype.
#define PHI_FOR_EACH_DATA_TYPE(_)          \
  _(BOOL, bool, "bool")                    \
  _(UINT8, uint8_t, "uint8")               \
  _(INT8, int8_t, "int8")                  \
  _(INT16, int16_t, "int16")               \
  _(INT32, int32_t, "int32")               \
  _(INT64, int64_t, "int64")               \
  _(FLOAT16, ::phi::float16, "float16")    \
  _(BFLOAT16, ::phi::bfloat16, "bfloat16") \
  _(FLOAT32, float, "float32")             \
  _(FLOAT64, double, "float64")

namespace phi::inline rt {

#define PHI_ENUMERATOR(name, type, text) name,
enum class DataType : uint8_t { PHI_FOR_EACH_DATA_TYPE(PHI_ENUMERATOR) UNDEFINED };
#undef PHI_ENUMERATOR

#define PHI_QUALIFIED(name, type, text) DataType::name,
inline constexpr DataType kDataTypes[] = {PHI_FOR_EACH_DATA_TYPE(PHI_QUALIFIED)};
#undef PHI_QUALIFIED

template <typename T>
struct DataTypeTraits;
#define PHI_TRAITS(name, type, text)                   \
  template <>                                          \
  struct DataTypeTraits<type> {                        \
    using Type = type;                                 \
    static constexpr DataType kValue = DataType::name; \
    static constexpr const char* kName = text;         \
  };
PHI_FOR_EACH_DATA_TYPE(PHI_TRAITS)
#undef PHI_TRAITS

template <typename T>
inline constexpr DataType kDataTypeOf = DataTypeTraits<T>::kValue;

// Calls `visit(DataTypeTraits<T>{})` with the C++ type that `dtype` stands for.
template <typename Visitor>
auto VisitDataType(DataType dtype, Visitor&& visit) {
  switch (dtype) {
#define PHI_CASE(name, type, text) \
  case DataType::name:             \
    return visit(DataTypeTraits<type>{});
    PHI_FOR_EACH_DATA_TYPE(PHI_CASE)
#undef PHI_CASE
    case DataType::UNDEFINED:
      break;
  }
  Throw(ErrorCode::kWrongType, "the dtype is undefined");
}

inline size_t SizeOf(DataType dtype) {
  return VisitDataType(dtype, [](auto traits) { return sizeof(typename decltype(traits)::Type); });
}

inline const char* NameOf(DataType dtype) {
  if (dtype == DataType::UNDEFINED) return "undefined";
  return VisitDataType(dtype, [](auto traits) { return traits.kName; });
}

inline bool IsFloating(DataType dtype) {
  return dtype >= DataType::FLOAT16 && dtype <= DataType::FLOAT64;
}

inline void AppendText(std::string& text, DataType dtype) { text += NameOf(dtype); }

}  // namespace phi::inline rt
