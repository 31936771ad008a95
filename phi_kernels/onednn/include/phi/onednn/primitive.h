#pragma once

#include <functional>
#include <initializer_list>

#include "phi/onednn/onednn_context.h"

namespace phi::inline rt {
namespace onednn {

// A oneDNN primitive that is safe to cache and to run from several threads at once. With oneDNN's
// default scratchpad it would not be: that gives wrong results or crashes on a second thread.
class PHI_API Primitive {
 public:
  using Describe = std::function<dnnl::primitive_desc_base(dnnl::primitive_attr& attr)>;

  struct Arg {
    int role;                   // DNNL_ARG_*
    const DenseTensor* tensor;  // Skipped if null.
  };

  // `describe` makes a primitive descriptor with `attr`. If oneDNN refuses it, the kernel declines
  // the call, and the next implementation gets it.
  explicit Primitive(const Describe& describe);

  const dnnl::primitive_desc_base& desc() const { return desc_; }
  // Each tensor must already be laid out as the descriptor says.
  void Run(const OneDNNContext& dev_ctx, std::initializer_list<Arg> args) const;

 private:
  dnnl::primitive_desc_base desc_;
  dnnl::primitive primitive_;
  size_t scratch_bytes_ = 0;
};

}  // namespace onednn
}  // namespace phi::inline rt
