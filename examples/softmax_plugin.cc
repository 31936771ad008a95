// A softmax kernel from outside the project that calls oneDNN. See docs/plugins.md.
#include <cmath>

#include "phi/infermeta/shapes.h"
#include "phi/onednn/layout.h"
#include "phi/onednn/primitive.h"
#include "phi/ops/softmax.h"

template <typename T, typename Context>
void MySoftmax(const Context& dev_ctx, const phi::DenseTensor& x, int axis, phi::DenseTensor* out) {
  // oneDNN's answer for NaN and +inf is not ours. Declining hands the call to the next kernel.
  if (!std::all_of(x.data<T>(), x.data<T>() + x.numel(),
                   [](T value) { return value < INFINITY; })) {
    phi::Throw(phi::ErrorCode::kUnsupported, "x holds NaN or +inf");
  }
  axis = phi::ResolveAxis(axis, x.rank());
  // Built once for each key, and then shared between calls and threads.
  const auto primitive = dev_ctx.State(phi::StateKey(x.dims(), axis), [&] {
    return phi::onednn::Primitive([&](dnnl::primitive_attr& attr) {
      const dnnl::memory::desc data = phi::onednn::Describe(x);
      return dnnl::softmax_forward::primitive_desc(
          dev_ctx.GetEngine(), dnnl::prop_kind::forward_inference,
          dnnl::algorithm::softmax_accurate, data, data, axis, attr);
    });
  });
  dev_ctx.template Alloc<T>(out);
  primitive->Run(dev_ctx, {{DNNL_ARG_SRC, &x}, {DNNL_ARG_DST, out}});
}

PD_REGISTER_KERNEL(softmax, OneDNN, ALL_LAYOUT, MySoftmax, float) { kernel->SetName("mine"); }
