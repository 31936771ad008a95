// The types that an operator's arguments and extras can have.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <limits>
#include <optional>
#include <string>
#include <type_traits>
#include <utility>
#include <variant>
#include <vector>

#include "phi/core/dense_tensor.h"

namespace phi::inline rt {

// std::optional, with the accessors that kernels written for Paddle use.
template <typename T>
class optional : public std::optional<T> {
 public:
  using std::optional<T>::optional;
  bool is_initialized() const { return this->has_value(); }
  const T& get() const { return this->value(); }
  const T* get_ptr() const { return this->has_value() ? &**this : nullptr; }
};

class IntArray {
 public:
  IntArray() = default;
  IntArray(std::initializer_list<int64_t> values) : values_(values) {}
  IntArray(std::vector<int64_t> values) : values_(std::move(values)) {}

  const std::vector<int64_t>& GetData() const { return values_; }
  bool FromTensor() const { return false; }
  size_t size() const { return values_.size(); }
  int64_t operator[](size_t index) const { return values_[index]; }
  auto begin() const { return values_.begin(); }
  auto end() const { return values_.end(); }

 private:
  std::vector<int64_t> values_;
};

// A number that stays a bool, an int64 or a float64 until a kernel asks for its own type.
class Scalar {
 public:
  Scalar() = default;
  template <typename T>
    requires std::is_arithmetic_v<T>
  Scalar(T value) : real_(static_cast<double>(value)) {
    if constexpr (std::is_integral_v<T>) {
      dtype_ = std::is_same_v<T, bool> ? DataType::BOOL : DataType::INT64;
      whole_ = static_cast<int64_t>(value);
    }
  }

  DataType dtype() const { return dtype_; }
  bool FromTensor() const { return false; }

  // An integer type gets a float truncated and saturated, and NaN as 0.
  template <typename T>
  T to() const {
    if constexpr (std::is_same_v<T, bool>) {
      return real_ != 0;
    } else if constexpr (std::is_integral_v<T>) {
      using Limits = std::numeric_limits<T>;
      if (dtype_ != DataType::FLOAT64) return static_cast<T>(whole_);
      if (real_ >= static_cast<double>(Limits::max())) return Limits::max();
      if (real_ <= static_cast<double>(Limits::min())) return Limits::min();
      return real_ == real_ ? static_cast<T>(real_) : T{0};
    } else {
      return static_cast<T>(real_);
    }
  }

 private:
  DataType dtype_ = DataType::FLOAT64;
  double real_ = 0;
  int64_t whole_ = 0;
};

// A Tensor[] argument as kernels take it, which can also keep its tensors alive.
class TensorList : public std::vector<const DenseTensor*> {
 public:
  TensorList() = default;
  explicit TensorList(std::vector<DenseTensor> tensors)
      : owned_(std::make_shared<const std::vector<DenseTensor>>(std::move(tensors))) {
    for (const DenseTensor& tensor : *owned_) push_back(&tensor);
  }

 private:
  std::shared_ptr<const std::vector<DenseTensor>> owned_;
};

// The value of an extra.
using Attribute =
    std::variant<bool, int, int64_t, float, double, std::string, std::vector<int>,
                 std::vector<int64_t>, std::vector<float>, std::vector<double>, DenseTensor>;

}  // namespace phi::inline rt

namespace paddle {
using ::phi::optional;
inline constexpr std::nullopt_t none = std::nullopt;
}  // namespace paddle
