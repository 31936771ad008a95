// Between our tensors' layouts and oneDNN's memory descriptors.
#pragma once

#include <memory>
#include <vector>

#include "phi/onednn/onednn_context.h"

namespace phi::inline rt {
namespace onednn {

inline dnnl::memory::dims Dims(const DDim& dims) { return {dims.begin(), dims.end()}; }

PHI_API bool HasDataType(DataType dtype);
// A tensor without gaps, whose axes are nested in `order`.
PHI_API dnnl::memory::desc Describe(const MetaTensor& tensor, const DDim& order);
inline dnnl::memory::desc Describe(const MetaTensor& tensor) {
  return Describe(tensor, DDim::Axes(tensor.rank()));
}

// A layout that a primitive chose for itself.
class PHI_API Layout final : public OpaqueLayout, public std::enable_shared_from_this<Layout> {
 public:
  static std::shared_ptr<const Layout> Of(const dnnl::memory::desc& desc);

  const dnnl::memory::desc& desc() const { return desc_; }
  const char* backend() const override { return OneDNNContext::kBackend; }
  DenseTensor ToRowMajor(const DenseTensor& tensor) const override;

  // An uninitialised tensor in this layout.
  DenseTensor Empty(const OneDNNContext& dev_ctx, const MetaTensor& meta) const;
  // `tensor`, which has no gaps, in this layout. A constant keeps the result for the next call.
  DenseTensor Pack(const OneDNNContext& dev_ctx, const DenseTensor& tensor) const;

 private:
  explicit Layout(const dnnl::memory::desc& desc);

  dnnl::memory::desc desc_;
  // Equal for equal layouts, so that primitives share a constant's packed form.
  std::vector<int64_t> identity_;
};

}  // namespace onednn
}  // namespace phi::inline rt
