#pragma once

#include "phi/core/data_type.h"
#include "phi/core/ddim.h"

namespace phi::inline rt {

// A tensor without its data: all that InferMeta sees.
class PHI_API MetaTensor {
 public:
  // Keeps every byte count and offset far from overflow.
  static constexpr int64_t kMaxElements = int64_t{1} << 56;

  MetaTensor() = default;
  MetaTensor(DataType dtype, const DDim& dims);

  const DDim& dims() const { return dims_; }
  int rank() const { return dims_.size(); }
  int64_t numel() const { return numel_; }
  DataType dtype() const { return dtype_; }

  friend bool operator==(const MetaTensor& a, const MetaTensor& b) {
    return a.dtype_ == b.dtype_ && a.dims_ == b.dims_;
  }

 private:
  DDim dims_;
  int64_t numel_ = 1;
  DataType dtype_ = DataType::UNDEFINED;
};

inline void AppendText(std::string& text, const MetaTensor& tensor) {
  text += StrCat(tensor.dtype(), tensor.dims());
}

}  // namespace phi::inline rt
