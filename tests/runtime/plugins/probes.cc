// A backend whose kernels show what the dispatcher does around them.
#include <stdexcept>

#include "phi/core/registry.h"
#include "phi/onednn/layout.h"
#include "phi/onednn/primitive.h"
#include "phi/ops/conv2d.h"
#include "phi/ops/conv2d_grad.h"
#include "phi/ops/log_softmax.h"
#include "phi/ops/relu.h"
#include "phi/ops/softmax.h"

namespace phi {

struct ProbeContext : DeviceContext {
  static constexpr const char* kBackend = "probe";
  ProbeContext() : DeviceContext(TagOf(kBackend), HostAllocator()) {}
};

}  // namespace phi

namespace {

using phi::DenseTensor;

phi::DeviceContext& Context() {
  thread_local phi::ProbeContext context;
  return context;
}

phi::CallOptions OnProbe() {
  phi::CallOptions options;
  options.backend = &phi::Registry::Current().GetBackend("probe");
  return options;
}

// Writes what it sees into the output. `axis` picks a way to misbehave.
template <typename T, typename Context>
void Observe(const Context& dev_ctx, const DenseTensor& x, int axis, DenseTensor* out) {
  if (axis == 1) throw std::runtime_error("broken on purpose");
  if (axis == 2) return;
  out->Resize({1});
  dev_ctx.template Alloc<T>(out);
  out->Resize(x.dims());  // It grows, so its memory is gone until the next Alloc.
  if (axis == -1) out->data<T>();
  T* seen = dev_ctx.template Alloc<T>(out);
  seen[0] = dev_ctx.HasDnnAttr(phi::extra::is_test);
  seen[1] = dev_ctx.GetDnnAttr(phi::extra::is_test);
  seen[2] = std::get<bool>(dev_ctx.GetDnnAttr("use_cudnn"));
  seen[3] = x.is_contiguous();
  seen[4] = phi::CPUContext::classof(&dev_ctx);
  dev_ctx.template Alloc<T>(out)[5] = phi::CPUContext::classof(&phi::CPUContext::ForThisThread());
}

// Reports whether an inner call saw is_test, and whether this one still does, after a throw too.
template <typename T, typename Context>
void Nest(const Context& dev_ctx, const DenseTensor& x, int, DenseTensor* out) {
  DenseTensor inner;
  phi::api::softmax(x, 0, &inner, OnProbe());
  T* seen = dev_ctx.template Alloc<T>(out);
  seen[0] = inner.data<T>()[0];
  seen[1] = dev_ctx.GetDnnAttr(phi::extra::is_test);
  try {
    phi::CallOptions options = OnProbe();
    options.extras.Set(phi::extra::is_test, false);
    phi::api::softmax(x, 1, &inner, options);
  } catch (const phi::Error&) {
    seen[2] = dev_ctx.GetDnnAttr(phi::extra::is_test);
  }
}

// Returns x unchanged, but in a blocked layout.
template <typename T, typename Context>
void Block(const Context&, const DenseTensor& x, DenseTensor* out) {
  const dnnl::memory::desc blocked(phi::onednn::Dims(x.dims()), dnnl::memory::data_type::f32,
                                   dnnl::memory::format_tag::nChw8c);
  *out = phi::onednn::Layout::Of(blocked)->Pack(phi::OneDNNContext::ForThisThread(), x);
}

// Asks oneDNN for something impossible.
template <typename T, typename Context>
void Refused(const Context&, const DenseTensor& input, const DenseTensor&, const std::vector<int>&,
             const std::vector<int>&, const std::string&, const std::vector<int>&, int,
             const std::string&, DenseTensor*) {
  phi::onednn::Primitive([&](dnnl::primitive_attr& attr) {
    const auto& engine = phi::OneDNNContext::ForThisThread().GetEngine();
    return dnnl::reorder::primitive_desc(engine, phi::onednn::Describe(input), engine,
                                         phi::onednn::Describe({input.dtype(), {7}}), attr);
  });
}

// Asks the built-in kernels for one gradient at a time.
template <typename T, typename Context>
void OneAtATime(const Context&, const DenseTensor& input, const DenseTensor& filter,
                const DenseTensor& out_grad, const std::vector<int>& strides,
                const std::vector<int>& paddings, const std::string& algorithm,
                const std::vector<int>& dilations, int groups, const std::string& format,
                DenseTensor* input_grad, DenseTensor* filter_grad) {
  phi::api::conv2d_grad(input, filter, out_grad, strides, paddings, algorithm, dilations, groups,
                        format, input_grad, nullptr);
  phi::api::conv2d_grad(input, filter, out_grad, strides, paddings, algorithm, dilations, groups,
                        format, nullptr, filter_grad);
}

}  // namespace

PHI_REGISTER(module) {
  module.backends.push_back(
      {.name = "probe", .context = Context, .priority = -1, .fallback_name = "cpu"});
}

PD_REGISTER_KERNEL(softmax, Probe, ALL_LAYOUT, Observe, float) {}
PD_REGISTER_KERNEL(log_softmax, Probe, ALL_LAYOUT, Nest, float) {}
PD_REGISTER_KERNEL(relu, Probe, ALL_LAYOUT, Block, float) {}
PD_REGISTER_KERNEL(conv2d, Probe, ALL_LAYOUT, Refused, float) {}
PD_REGISTER_KERNEL(conv2d_grad, Probe, ALL_LAYOUT, OneAtATime, float) {}
