#include "phi/core/dense_tensor.h"

#include <cstdlib>

namespace phi::inline rt {

MetaTensor::MetaTensor(DataType dtype, const DDim& dims) : dims_(dims), dtype_(dtype) {
  // Zeros are left out, because the strides of an empty tensor must not overflow either.
  int64_t extent = 1;
  for (int64_t size : dims) {
    PHI_CHECK(size >= 0, "the shape ", dims, " has a negative size");
    if (size > 0 && (__builtin_mul_overflow(extent, size, &extent) || extent > kMaxElements)) {
      Throw(ErrorCode::kOutOfMemory, "the shape ", dims, " has more than 2^56 elements");
    }
  }
  numel_ = product(dims);
}

void MetaTensor::set_dims(const DDim& dims) {
  DDim known = dims;
  std::ranges::replace(known, kUnknownSize, int64_t{1});
  const int64_t count = MetaTensor(dtype_, known).numel_;
  numel_ = known == dims ? count : kUnknownSize;
  dims_ = dims;
}

bool MetaTensor::Admits(const MetaTensor& known) const {
  const auto fits = [](int64_t own, int64_t size) { return own == size || own == kUnknownSize; };
  return dtype_ == known.dtype_ && known.numel_ != kUnknownSize &&
         std::ranges::equal(dims_, known.dims_, fits);
}

OpaqueLayout::~OpaqueLayout() = default;

DDim DenseTensor::AxisOrder() const {
  CheckStrided();
  // An axis of size 1 stays where it is, since its stride means nothing.
  DDim order = DDim::Axes(rank());
  for (int i = 0; i < rank(); ++i) {
    for (int j = i + 1; j < rank() && dims()[i] != 1; ++j) {
      if (dims()[j] != 1 && std::abs(strides_[order[j]]) > std::abs(strides_[order[i]])) {
        std::swap(order[i], order[j]);
      }
    }
  }
  return order;
}

bool DenseTensor::IsDenseIn(const DDim& order) const {
  if (opaque_layout_) return false;
  if (numel() == 0) return true;
  int64_t stride = 1;
  for (int i = rank() - 1; i >= 0; --i) {
    const int64_t size = dims()[order[i]];
    if (size != 1 && strides_[order[i]] != stride) return false;
    stride *= size;
  }
  return true;
}

DenseTensor DenseTensor::View(const DDim& dims, const DDim& strides) const {
  CheckStrided();
  return DenseTensor({dtype(), dims}, storage_, data_, strides);
}

DenseTensor DenseTensor::Permuted(const DDim& perm) const {
  return View(dims().Permuted(perm), strides_.Permuted(perm));
}

DenseTensor DenseTensor::BroadcastTo(const DDim& wanted) const {
  const DDim own = dims().Aligned(wanted.size(), 1);
  DDim strides = strides_.Aligned(wanted.size(), 0);
  for (int axis = 0; axis < wanted.size(); ++axis) {
    if (own[axis] != wanted[axis]) strides[axis] = 0;
  }
  return View(wanted, strides);
}

DenseTensor DenseTensor::Unsqueezed(int axis) const {
  DDim new_dims = dims(), new_strides = strides_;
  new_dims.insert(axis, 1);
  new_strides.insert(axis, 1);
  return View(new_dims, new_strides);
}

DenseTensor DenseTensor::Reshaped(const DDim& dims) const {
  if (!is_contiguous() || product(dims) != numel()) {
    Throw(ErrorCode::kInternal, *this, ", ", DescribeLayout(*this), ", cannot be viewed as ", dims);
  }
  return View(dims, RowMajorStrides(dims));
}

DenseTensor& DenseTensor::Resize(const DDim& dims) {
  if (initialized() && dims == this->dims()) return *this;
  const MetaTensor resized(dtype(), dims);
  const bool fits = initialized() && resized.numel() <= numel();
  if (fits && !is_contiguous()) return *this = Reshaped(dims);  // Throws, with the layout.
  return *this = fits ? View(dims, RowMajorStrides(dims)) : DenseTensor(resized);
}

void DenseTensor::CheckStrided() const {
  if (opaque_layout_) Throw(ErrorCode::kInternal, "a tensor in an opaque layout has no strides");
}

std::string DescribeLayout(const DenseTensor& tensor) {
  if (tensor.opaque_layout())
    return StrCat("opaque ", tensor.opaque_layout()->backend(), " layout");
  if (tensor.is_contiguous()) return "row-major";
  if (tensor.is_dense()) return StrCat("axis order ", tensor.AxisOrder());
  return StrCat("strides ", tensor.strides());
}

}  // namespace phi::inline rt
