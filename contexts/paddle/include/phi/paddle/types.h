// The names of phi/core's shapes, dtypes and tensors, on Paddle's classes.
#pragma once

namespace paddle {
using std::get;
}

namespace phi::inline rt {

using ::paddle::optional;

// Declared ahead of StrCat, which cannot find them in Paddle's namespaces.
void AppendText(std::string& text, const DDim& dims);
void AppendText(std::string& text, DataType dtype);
void AppendText(std::string& text, const MetaTensor& tensor);

}  // namespace phi::inline rt

#include "phi/core/error.h"

namespace phi::inline rt {

template <typename T>
inline constexpr DataType kDataTypeOf = CppTypeToDataType<T>::Type();

inline std::string NameOf(DataType dtype) { return StrCat(dtype); }

inline bool IsFloating(DataType dtype) {
  return dtype == DataType::FLOAT16 || dtype == DataType::BFLOAT16 || dtype == DataType::FLOAT32 ||
         dtype == DataType::FLOAT64;
}

template <typename T>
struct DataTypeTraits {
  using Type = T;
  static constexpr DataType kValue = kDataTypeOf<T>;
};

template <typename Visitor>
auto VisitDataType(DataType dtype, Visitor&& visit) {
#define PHI_CASE(type) \
  if (dtype == kDataTypeOf<type>) return visit(DataTypeTraits<type>{})
  PHI_CASE(bool);
  PHI_CASE(uint8_t);
  PHI_CASE(int8_t);
  PHI_CASE(int16_t);
  PHI_CASE(int32_t);
  PHI_CASE(int64_t);
  PHI_CASE(float16);
  PHI_CASE(bfloat16);
  PHI_CASE(float);
  PHI_CASE(double);
#undef PHI_CASE
  Throw(ErrorCode::kWrongType, "the dtype is ", dtype);
}

DDim InversePermutation(const DDim& perm);
DDim RowMajorStrides(const DDim& dims);

// What a plug-in calls MetaTensor: a value, as in phi/core. Paddle's is a handle to a tensor, so
// `*out = x` there would make the two one. This is such a handle to a tensor of its own, which
// lets it go to Paddle's InferMeta functions and take Paddle's setters as well.
#pragma push_macro("MetaTensor")
#undef MetaTensor
class MetaValue : public ::phi::MetaTensor {
 public:
  using Handle = ::phi::MetaTensor;
  static constexpr int64_t kMaxElements = int64_t{1} << 56;
  // A size that depends on the inputs' values. Only set_dims takes it.
  static constexpr int64_t kUnknownSize = -1;

  MetaValue() : MetaValue(DataType::UNDEFINED, DDim()) {}
  MetaValue(DataType dtype, const DDim& dims) : MetaValue(dtype, dims, 0) {}
  MetaValue(const DenseTensor& tensor) : MetaValue(tensor.dtype(), tensor.dims(), kUnknownSize) {}
  MetaValue(const MetaValue& other) : MetaValue(other.dtype(), other.dims(), kUnknownSize) {}
  // As in Paddle, the setters of these two write to the tensor.
  MetaValue(DenseTensor* tensor) : Handle(tensor) {}
  MetaValue(DenseTensor& tensor) : Handle(&tensor) {}
  MetaValue& operator=(const MetaValue& other);

  // A template, so as to hide Paddle's, whose result is a temporary.
  template <typename = void>
  const DDim& dims() const {
    return tensor_->dims();
  }
  int rank() const { return dims().size(); }
  // Whether a tensor of `known` shape and dtype fulfils this, whatever the unknown sizes are.
  bool Admits(const MetaValue& known) const;

  friend bool operator==(const MetaValue& a, const MetaValue& b) {
    return a.dtype() == b.dtype() && a.dims() == b.dims();
  }

 private:
  MetaValue(DataType dtype, const DDim& dims, int64_t least_size);

  DenseTensor own_;
};
#pragma pop_macro("MetaTensor")

}  // namespace phi::inline rt
