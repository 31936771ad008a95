#pragma once

#include <type_traits>
#include <vector>

#include "phi/core/dense_tensor.h"

namespace phi {

// The elements of a row-major tensor of any integer dtype. It is a copy, so no other thread can
// change them once they are checked.
inline std::vector<int64_t> ReadIntegers(const DenseTensor& x) {
  std::vector<int64_t> values;
  VisitDataType(x.dtype(), [&](auto traits) {
    using T = typename decltype(traits)::Type;
    if constexpr (std::is_integral_v<T>) values.assign(x.data<T>(), x.data<T>() + x.numel());
  });
  return values;
}

}  // namespace phi
