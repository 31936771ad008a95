// For the generated code, around a call of an InferMeta function that is written as Paddle's are.
#pragma once

#include <vector>

#include "phi/core/attribute.h"

namespace phi::inline rt {

inline const MetaTensor& MetaOrAbsent(const optional<DenseTensor>& input) {
  static const MetaTensor absent;
  return input ? *input : absent;
}

inline optional<std::vector<const MetaTensor*>> MetasOrAbsent(
    const std::vector<const DenseTensor*>& list) {
  if (list.empty()) return std::nullopt;
  return std::vector<const MetaTensor*>(list.begin(), list.end());
}

// A tensor as the `{size}` of a Tensor[] output sees it. That is computed before InferMeta has
// checked anything, so an axis may be out of range.
class CheckedShape {
 public:
  explicit CheckedShape(const MetaTensor& tensor) : dims_(tensor.dims()) {}
  const CheckedShape& dims() const { return *this; }
  int size() const { return dims_.size(); }
  int64_t operator[](int axis) const { return dims_.at(axis); }

 private:
  DDim dims_;
};

// A Tensor[] output as such a function takes it: it is told how many members there are.
inline std::vector<MetaTensor*> SizedList(const char* name, int64_t size,
                                          std::vector<MetaTensor>* list) {
  constexpr int64_t kMostMembers = 1 << 20;
  PHI_CHECK(size >= 0 && size <= kMostMembers, name, " would have ", size,
            " tensors; expected 0 to ", kMostMembers);
  list->resize(size);
  std::vector<MetaTensor*> pointers;
  for (MetaTensor& member : *list) pointers.push_back(&member);
  return pointers;
}

}  // namespace phi::inline rt
