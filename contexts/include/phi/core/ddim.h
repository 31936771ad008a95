#pragma once

#include <algorithm>
#include <cstdint>
#include <initializer_list>

#include "phi/core/error.h"

namespace phi::inline rt {

// One integer for each axis: a shape, strides or a permutation. It never allocates.
class DDim {
 public:
  static constexpr int kMaxRank = 9;

  DDim() = default;
  DDim(std::initializer_list<int64_t> values) : DDim(values.begin(), values.end()) {}
  template <typename Iterator>
  DDim(Iterator first, Iterator last) {
    for (; first != last; ++first) push_back(*first);
  }
  static DDim Filled(int rank, int64_t value) {
    DDim dims;
    while (dims.size() < rank) dims.push_back(value);
    return dims;
  }
  // 0, 1, ..., rank - 1: the permutation that moves nothing.
  static DDim Axes(int rank) {
    DDim axes;
    while (axes.size() < rank) axes.push_back(axes.size());
    return axes;
  }

  int size() const { return rank_; }
  int64_t operator[](int axis) const { return values_[axis]; }
  int64_t& operator[](int axis) { return values_[axis]; }
  int64_t at(int axis) const {
    PHI_CHECK(axis >= 0 && axis < rank_, "a shape of ", rank_, " axes has no axis ", axis);
    return values_[axis];
  }
  const int64_t* begin() const { return values_; }
  const int64_t* end() const { return values_ + rank_; }
  int64_t* begin() { return values_; }
  int64_t* end() { return values_ + rank_; }

  void push_back(int64_t value) {
    PHI_CHECK(rank_ < kMaxRank, "a tensor has at most ", kMaxRank, " axes");
    values_[rank_++] = value;
  }
  void insert(int axis, int64_t value) {
    push_back(value);
    for (int i = rank_ - 1; i > axis; --i) std::swap(values_[i], values_[i - 1]);
  }
  DDim Slice(int first, int last) const { return DDim(begin() + first, begin() + last); }
  // Padded at the front to `rank` axes, as broadcasting aligns shapes.
  DDim Aligned(int rank, int64_t padding) const {
    DDim aligned = Filled(rank - rank_, padding);
    for (int64_t value : *this) aligned.push_back(value);
    return aligned;
  }
  DDim Permuted(const DDim& perm) const {
    DDim permuted;
    for (int64_t axis : perm) permuted.push_back(values_[axis]);
    return permuted;
  }

  friend bool operator==(const DDim& a, const DDim& b) {
    return std::equal(a.begin(), a.end(), b.begin(), b.end());
  }
  friend bool operator!=(const DDim& a, const DDim& b) { return !(a == b); }

 private:
  int64_t values_[kMaxRank] = {};
  int rank_ = 0;
};

inline int64_t product(const DDim& dims) {
  int64_t count = 1;
  for (int64_t size : dims) count *= size;
  return count;
}

inline DDim InversePermutation(const DDim& perm) {
  DDim inverse = perm;
  for (int axis = 0; axis < perm.size(); ++axis) inverse[perm[axis]] = axis;
  return inverse;
}

// Strides without gaps, where `order` lists the axes from the outermost to the innermost.
inline DDim DenseStrides(const DDim& dims, const DDim& order) {
  DDim strides = dims;
  int64_t stride = 1;
  for (int i = dims.size() - 1; i >= 0; --i) {
    strides[order[i]] = stride;
    stride *= std::max<int64_t>(dims[order[i]], 1);
  }
  return strides;
}

inline DDim RowMajorStrides(const DDim& dims) {
  return DenseStrides(dims, DDim::Axes(dims.size()));
}

inline void AppendText(std::string& text, const DDim& dims) {
  text += StrCat("[", Join(dims), "]");
}

}  // namespace phi::inline rt
