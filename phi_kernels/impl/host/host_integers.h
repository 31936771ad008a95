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

// Where each of the groups that `counts` lists begins, and then `total`, which they must add up to.
inline std::vector<int64_t> ReadGroupStarts(const char* name, const DenseTensor& counts,
                                            int64_t total) {
  std::vector<int64_t> starts{0};
  for (int64_t count : ReadIntegers(counts)) {
    PHI_CHECK(count >= 0 && count <= total - starts.back(), name, " holds ", count,
              "; expected counts that add up to ", total);
    starts.push_back(starts.back() + count);
  }
  PHI_CHECK(starts.back() == total, name, " adds up to ", starts.back(), "; expected ", total);
  return starts;
}

}  // namespace phi
