#include "phi/core/strided.h"

#include <cstring>

namespace common {

DDim DDim::Filled(int rank, int64_t value) {
  DDim dims;
  while (dims.size() < rank) dims.push_back(value);
  return dims;
}

DDim DDim::Axes(int rank) {
  DDim axes;
  while (axes.size() < rank) axes.push_back(axes.size());
  return axes;
}

void DDim::push_back(int64_t value) {
  PHI_CHECK(rank_ < kMaxRank, "a tensor has at most ", kMaxRank, " axes");
  rank_ = std::max(rank_, 0);
  dim_[rank_++] = value;
}

void DDim::insert(int axis, int64_t value) {
  push_back(value);
  std::rotate(begin() + axis, end() - 1, end());
}

DDim DDim::Aligned(int rank, int64_t padding) const {
  DDim aligned = Filled(rank - rank_, padding);
  for (int64_t value : *this) aligned.push_back(value);
  return aligned;
}

DDim DDim::Permuted(const DDim& perm) const {
  DDim permuted;
  for (int64_t axis : perm) permuted.push_back(dim_[axis]);
  return permuted;
}

}  // namespace common

namespace phi {

DenseTensor::DenseTensor(const MetaTensor& meta)
    : DenseTensor(std::shared_ptr<Allocation>(), DenseTensorMeta(meta.dtype(), meta.dims())) {}

bool DenseTensor::is_contiguous() const {
  if (numel() == 0 || strides().size() != rank()) return true;
  const DDim wanted = RowMajorStrides(dims());
  for (int axis = 0; axis < rank(); ++axis) {
    if (dims()[axis] != 1 && strides()[axis] != wanted[axis]) return false;
  }
  return true;
}

DenseTensor DenseTensor::View(const DDim& dims, const DDim& strides) const {
  DenseTensor view = *this;
  view.meta_.dims = dims;
  view.meta_.strides = strides;
  return view;
}

DenseTensor DenseTensor::Permuted(const DDim& perm) const {
  return View(dims().Permuted(perm), strides().Permuted(perm));
}

DenseTensor DenseTensor::BroadcastTo(const DDim& wanted) const {
  const DDim own = dims().Aligned(wanted.size(), 1);
  DDim steps = strides().Aligned(wanted.size(), 0);
  for (int axis = 0; axis < wanted.size(); ++axis) {
    if (own[axis] != wanted[axis]) steps[axis] = 0;
  }
  return View(wanted, steps);
}

DenseTensor DenseTensor::Unsqueezed(int axis) const {
  DDim new_dims = dims(), new_strides = strides();
  new_dims.insert(axis, 1);
  new_strides.insert(axis, 1);
  return View(new_dims, new_strides);
}

DenseTensor DenseTensor::Reshaped(const DDim& dims) const {
  if (!is_contiguous() || common::product(dims) != numel()) {
    Throw(ErrorCode::kInternal, MetaTensor(*this), " with strides ", strides(),
          " cannot be viewed as ", dims);
  }
  return View(dims, RowMajorStrides(dims));
}

inline namespace rt {

void AppendText(std::string& text, const DDim& dims) { text += StrCat("[", Join(dims), "]"); }

void AppendText(std::string& text, DataType dtype) {
  text += dtype == DataType::UNDEFINED ? "undefined" : DataTypeToString(dtype);
}

void AppendText(std::string& text, const MetaTensor& tensor) {
  text += StrCat(tensor.dtype(), tensor.dims());
}

DDim InversePermutation(const DDim& perm) {
  DDim inverse = perm;
  for (int axis = 0; axis < perm.size(); ++axis) inverse[perm[axis]] = axis;
  return inverse;
}

DDim RowMajorStrides(const DDim& dims) {
  DDim strides = dims;
  int64_t stride = 1;
  for (int axis = dims.size() - 1; axis >= 0; --axis) {
    strides[axis] = stride;
    stride *= std::max<int64_t>(dims[axis], 1);
  }
  return strides;
}

MetaValue::MetaValue(DataType dtype, const DDim& dims, int64_t least_size)
    : Handle(static_cast<TensorBase*>(nullptr)) {
  int64_t extent = 1;
  for (int64_t size : dims) {
    PHI_CHECK(size >= least_size, "the shape ", dims, " has a negative size");
    if (size > 0 && (__builtin_mul_overflow(extent, size, &extent) || extent > kMaxElements)) {
      Throw(ErrorCode::kOutOfMemory, "the shape ", dims, " has more than 2^56 elements");
    }
  }
  own_.set_type(dtype);
  own_.Resize(dims.size() < 0 ? DDim() : dims);
  tensor_ = &own_;
}

MetaValue& MetaValue::operator=(const MetaValue& other) {
  own_.set_type(other.dtype());
  own_.Resize(DDim(other.dims()));
  tensor_ = &own_;
  return *this;
}

bool MetaValue::Admits(const MetaValue& known) const {
  const auto fits = [](int64_t own, int64_t size) {
    return size >= 0 && (own == size || own == kUnknownSize);
  };
  return dtype() == known.dtype() && std::ranges::equal(dims(), known.dims(), fits);
}

void CopyInto(const DenseTensor& source, DenseTensor* target) {
  if (source.numel() == 0) return;
  const int64_t size = SizeOf(source.dtype());
  const auto* from = static_cast<const char*>(source.raw_data());
  auto* to = static_cast<char*>(target->raw_data());
  if (source.is_contiguous() && target->is_contiguous()) {
    std::memmove(to, from, source.numel() * size);
    return;
  }
  ForEachOffset<2>(source.dims(), {source.strides(), target->strides()}, [&](const auto& at) {
    std::memcpy(to + at[1] * size, from + at[0] * size, size);
  });
}

DenseTensor RowMajorCopy(const DenseTensor& tensor) {
  DenseTensor copy = CallContext::ForThisThread().Empty(tensor);
  CopyInto(tensor, &copy);
  return copy;
}

DenseTensor WithStrides(const DenseTensor& tensor) { return tensor; }

}  // namespace rt
}  // namespace phi
