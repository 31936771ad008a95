#include <algorithm>
#include <cmath>

#include "paddle/fluid/framework/op_registry.h"
#include "paddle/fluid/platform/mkldnn_helper.h"

namespace paddle {
namespace operators {

using Tensor = framework::Tensor;

// Any tensor as [before the axis, the axis, after it].
static dnnl::memory::desc AroundAxis(const framework::ExecutionContext& ctx, const Tensor* tensor) {
  const int rank = tensor->dims().size();
  int axis = ctx.Attr<int>("axis");
  if (axis < 0) axis += rank;
  dnnl::memory::dims sizes = {1, 1, 1};
  for (int i = 0; i < rank; ++i) sizes[(i >= axis) + (i > axis)] *= tensor->dims()[i];
  return {sizes, dnnl::memory::data_type::f32, dnnl::memory::format_tag::abc};
}

static dnnl::softmax_forward::primitive_desc Forward(const dnnl::engine& engine,
                                                     const dnnl::memory::desc& desc) {
  return {engine, dnnl::prop_kind::forward_training, dnnl::algorithm::softmax_accurate, desc, desc,
          1};
}

template <typename T>
class SoftmaxMKLDNNKernel : public framework::OpKernel<T> {
 public:
  void Compute(const framework::ExecutionContext& ctx) const override {
    auto& dev_ctx = ctx.template device_context<platform::MKLDNNDeviceContext>();
    const Tensor* x = ctx.Input<Tensor>("X");
    Tensor* out = ctx.Output<Tensor>("Out");
    if (!std::all_of(x->data<T>(), x->data<T>() + x->numel(),
                     [](T v) { return std::isfinite(v); })) {
      PADDLE_THROW(platform::errors::Unimplemented("only finite values are supported"));
    }

    const auto& engine = dev_ctx.GetEngine();
    const auto desc = AroundAxis(ctx, x);
    auto& stream = platform::MKLDNNDeviceContext::tls().get_stream();
    dnnl::softmax_forward(Forward(engine, desc))
        .execute(stream, {{DNNL_ARG_SRC, {desc, engine, const_cast<T*>(x->data<T>())}},
                          {DNNL_ARG_DST, {desc, engine, out->mutable_data<T>(ctx.GetPlace())}}});
    stream.wait();

    // Training takes the logarithm next, so no value may be zero.
    if (!ctx.Attr<bool>("is_test")) {
      T* values = out->mutable_data<T>(ctx.GetPlace());
      for (int64_t i = 0; i < out->numel(); ++i) values[i] = std::max(values[i], T{1e-30});
    }
  }
};

template <typename T>
class SoftmaxMKLDNNGradKernel : public framework::OpKernel<T> {
 public:
  void Compute(const framework::ExecutionContext& ctx) const override {
    const auto& engine = ctx.template device_context<platform::MKLDNNDeviceContext>().GetEngine();
    const Tensor* out = ctx.Input<Tensor>("Out");
    const Tensor* dout = ctx.Input<Tensor>(framework::GradVarName("Out"));
    Tensor* dx = ctx.Output<Tensor>(framework::GradVarName("X"));

    const auto desc = AroundAxis(ctx, out);
    const dnnl::softmax_backward::primitive_desc backward(
        engine, dnnl::algorithm::softmax_accurate, desc, desc, desc, 1, Forward(engine, desc));
    auto& stream = platform::MKLDNNDeviceContext::tls().get_stream();
    dnnl::softmax_backward(backward).execute(
        stream, {{DNNL_ARG_DST, {desc, engine, const_cast<T*>(out->data<T>())}},
                 {DNNL_ARG_DIFF_DST, {desc, engine, const_cast<T*>(dout->data<T>())}},
                 {DNNL_ARG_DIFF_SRC, {desc, engine, dx->mutable_data<T>(ctx.GetPlace())}}});
    stream.wait();
  }
};

}  // namespace operators
}  // namespace paddle

namespace ops = paddle::operators;

REGISTER_OP_KERNEL(softmax, MKLDNN, ::paddle::platform::CPUPlace, ops::SoftmaxMKLDNNKernel<float>);
REGISTER_OP_KERNEL(softmax_grad, MKLDNN, ::paddle::platform::CPUPlace,
                   ops::SoftmaxMKLDNNGradKernel<float>);
