// The types that an operator's arguments and extras can have.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <optional>
#include <string>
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
  const T& get() const { return this->value(); }
  const T* get_ptr() const { return this->has_value() ? &**this : nullptr; }
};

class IntArray {
 public:
  IntArray() = default;
  IntArray(std::initializer_list<int64_t> values) : values_(values) {}
  IntArray(std::vector<int64_t> values) : values_(std::move(values)) {}

  const std::vector<int64_t>& GetData() const { return values_; }
  size_t size() const { return values_.size(); }
  int64_t operator[](size_t index) const { return values_[index]; }
  auto begin() const { return values_.begin(); }
  auto end() const { return values_.end(); }

 private:
  std::vector<int64_t> values_;
};

// The value of an extra.
using Attribute =
    std::variant<bool, int, int64_t, float, double, std::string, std::vector<int>,
                 std::vector<int64_t>, std::vector<float>, std::vector<double>, DenseTensor>;

}  // namespace phi::inline rt
