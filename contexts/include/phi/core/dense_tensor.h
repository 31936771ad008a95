#pragma once

#include <memory>
#include <string>
#include <utility>

#include "phi/core/meta_tensor.h"
#include "phi/core/storage.h"

namespace phi::inline rt {

class DenseTensor;

// An arrangement of elements that strides cannot express and that only one backend understands.
class PHI_API OpaqueLayout {
 public:
  virtual ~OpaqueLayout();
  virtual const char* backend() const = 0;
  // The logical values of a tensor that has this layout, row-major.
  virtual DenseTensor ToRowMajor(const DenseTensor& tensor) const = 0;
};

// Shared storage, a logical shape, and either strides or an opaque layout. Copies share the data.
class PHI_API DenseTensor : public MetaTensor {
 public:
  DenseTensor() = default;
  // No data yet: a context's Alloc gives it some.
  explicit DenseTensor(const MetaTensor& meta) : MetaTensor(meta) {}
  // `data` is the first element. Strides count elements, and may be zero or negative.
  DenseTensor(const MetaTensor& meta, std::shared_ptr<Storage> storage, void* data,
              const DDim& strides)
      : MetaTensor(meta), storage_(std::move(storage)), data_(data), strides_(strides) {}
  DenseTensor(const MetaTensor& meta, std::shared_ptr<Storage> storage,
              std::shared_ptr<const OpaqueLayout> layout)
      : MetaTensor(meta),
        storage_(std::move(storage)),
        data_(storage_->data()),
        opaque_layout_(std::move(layout)) {}

  bool initialized() const { return storage_ != nullptr; }
  const std::shared_ptr<Storage>& storage() const { return storage_; }
  Place place() const { return storage_ ? storage_->place() : Place{}; }
  const DDim& strides() const { return strides_; }
  const OpaqueLayout* opaque_layout() const { return opaque_layout_.get(); }

  // Whether both start at the same element of one storage, as an output that works in place does.
  bool IsSharedWith(const DenseTensor& other) const {
    return storage_ && storage_ == other.storage_ && data_ == other.data_;
  }
  DenseTensor& ShareDataWith(const DenseTensor& other) { return *this = other; }

  void* raw_data() const { return data_; }
  template <typename T>
  const T* data() const {
    CheckReadAs(kDataTypeOf<T>);
    return static_cast<const T*>(data_);
  }
  template <typename T>
  T* data() {
    CheckReadAs(kDataTypeOf<T>);
    return static_cast<T*>(data_);
  }

  // The axes from the outermost in memory to the innermost.
  DDim AxisOrder() const;
  // Whether the elements lie without gaps, with the axes nested in `order`.
  bool IsDenseIn(const DDim& order) const;
  bool is_dense() const { return is_contiguous() || IsDenseIn(AxisOrder()); }
  bool is_contiguous() const { return IsDenseIn(DDim::Axes(rank())); }

  // Views of the same data. None works on an opaque layout.
  DenseTensor View(const DDim& dims, const DDim& strides) const;
  DenseTensor Permuted(const DDim& perm) const;
  DenseTensor BroadcastTo(const DDim& dims) const;
  DenseTensor Unsqueezed(int axis) const;
  // Needs a contiguous tensor.
  DenseTensor Reshaped(const DDim& dims) const;

  // As in Paddle: the data stays, and must be contiguous, unless the tensor grows and needs Alloc.
  DenseTensor& Resize(const DDim& dims);

 private:
  // These would part the shape from the data.
  using MetaTensor::set_dims;
  using MetaTensor::set_dtype;
  using MetaTensor::share_dims;
  using MetaTensor::share_meta;

  void CheckReadAs(DataType wanted) const {
    if (!initialized()) Throw(ErrorCode::kInternal, "a tensor is read before it is allocated");
    if (wanted != dtype())
      Throw(ErrorCode::kInternal, "a ", dtype(), " tensor is read as ", wanted);
  }
  void CheckStrided() const;

  std::shared_ptr<Storage> storage_;
  void* data_ = nullptr;
  DDim strides_;
  std::shared_ptr<const OpaqueLayout> opaque_layout_;
};

// Such as "row-major" or "axis order [0, 2, 3, 1]".
PHI_API std::string DescribeLayout(const DenseTensor& tensor);

}  // namespace phi::inline rt
