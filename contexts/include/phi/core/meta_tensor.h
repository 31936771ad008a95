#pragma once

#include "phi/core/data_type.h"
#include "phi/core/ddim.h"

namespace phi::inline rt {

enum class DataLayout;

// A tensor without its data: all that InferMeta sees.
class PHI_API MetaTensor {
 public:
  // Keeps every byte count and offset far from overflow.
  static constexpr int64_t kMaxElements = int64_t{1} << 56;
  // A size that depends on the inputs' values. The kernel calls Resize before Alloc.
  static constexpr int64_t kUnknownSize = -1;

  MetaTensor() = default;
  MetaTensor(DataType dtype, const DDim& dims);

  const DDim& dims() const { return dims_; }
  int rank() const { return dims_.size(); }
  // kUnknownSize if any size is.
  int64_t numel() const { return numel_; }
  DataType dtype() const { return dtype_; }

  // Unlike the constructor, it takes kUnknownSize.
  void set_dims(const DDim& dims);
  void set_dtype(DataType dtype) { dtype_ = dtype; }
  // Whether a tensor of `known` shape and dtype fulfils this, whatever the unknown sizes are.
  bool Admits(const MetaTensor& known) const;

  // For InferMeta functions written as Paddle's are. An absent optional input is false.
  bool initialized() const { return dtype_ != DataType::UNDEFINED; }
  explicit operator bool() const { return initialized(); }
  void share_meta(const MetaTensor& other) { *this = other; }
  void share_dims(const MetaTensor& other) { set_dims(other.dims_); }
  // Tensors here have no LoD, and the kernel chooses its outputs' layout.
  void share_lod(const MetaTensor&) {}
  DataLayout layout() const { return DataLayout{}; }
  void set_layout(DataLayout) {}

  friend bool operator==(const MetaTensor& a, const MetaTensor& b) {
    return a.dtype_ == b.dtype_ && a.dims_ == b.dims_;
  }

 private:
  DDim dims_;
  int64_t numel_ = 1;
  DataType dtype_ = DataType::UNDEFINED;
};

// The last parameter of some of Paddle's InferMeta functions.
struct MetaConfig {
  bool is_runtime = true;
  bool is_run_mkldnn_kernel = false, is_run_onednn_kernel = false;
};

inline void AppendText(std::string& text, const MetaTensor& tensor) {
  text += StrCat(tensor.dtype(), tensor.dims());
}

}  // namespace phi::inline rt
