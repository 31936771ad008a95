#include "paddle/fluid/framework/op_registry.h"
#include "window_mkldnn.h"

namespace paddle {
namespace operators {

static dnnl::primitive_attr FusedActivation(const framework::ExecutionContext& ctx) {
  const std::string activation = ctx.Attr<std::string>("fuse_activation");
  dnnl::post_ops steps;
  if (activation == "relu") {
    steps.append_eltwise(dnnl::algorithm::eltwise_relu, 0.0f, 0.0f);
  } else if (activation == "leaky_relu" && ctx.HasAttr("fuse_alpha")) {
    steps.append_eltwise(dnnl::algorithm::eltwise_relu, ctx.Attr<float>("fuse_alpha"), 0.0f);
  } else if (activation == "tanh") {
    steps.append_eltwise(dnnl::algorithm::eltwise_tanh, 0.0f, 0.0f);
  } else if (!activation.empty()) {
    PADDLE_THROW(platform::errors::Unimplemented("this activation is not supported"));
  }
  dnnl::primitive_attr attributes;
  attributes.set_post_ops(steps);
  return attributes;
}

class ConvMKLDNNHandler {
 public:
  ConvMKLDNNHandler(const framework::ExecutionContext& ctx, const Tensor* result)
      : window_(ctx), dst(DescribeImage(ctx, result)) {
    engine_ = ctx.device_context<platform::MKLDNNDeviceContext>().GetEngine();
    src = DescribeImage(ctx, ctx.Input<Tensor>("Input"));
    const int groups = ctx.Attr<int>("groups");
    const auto dims = framework::vectorize(ctx.Input<Tensor>("Filter")->dims());
    weights = Describe({groups, dims[0] / groups, dims[1], dims[2], dims[3]}, Tag::goihw);
    // oneDNN counts the gaps between taps.
    for (int dilation : ctx.Attr<std::vector<int>>("dilations")) gaps_.push_back(dilation - 1);
  }

  dnnl::convolution_forward::primitive_desc Forward(const dnnl::memory::desc& bias = {},
                                                    const dnnl::primitive_attr& fused = {}) const {
    return {engine_,       dnnl::prop_kind::forward_training,
            kDirect,       src,
            weights,       bias,
            dst,           window_.strides,
            gaps_,         window_.before,
            window_.after, fused};
  }

  template <typename Primitive>
  Primitive Backward() const {
    return Primitive(typename Primitive::primitive_desc(engine_, kDirect, src, weights, dst,
                                                        window_.strides, gaps_, window_.before,
                                                        window_.after, Forward()));
  }

 private:
  static constexpr auto kDirect = dnnl::algorithm::convolution_direct;
  Window window_;
  dnnl::engine engine_;
  dnnl::memory::dims gaps_;

 public:
  dnnl::memory::desc dst, src, weights;
};

template <typename T>
class ConvMKLDNNOpKernel : public framework::OpKernel<T> {
 public:
  void Compute(const framework::ExecutionContext& ctx) const override {
    PADDLE_ENFORCE_EQ(platform::is_cpu_place(ctx.GetPlace()), true,
                      platform::errors::InvalidArgument("conv needs the CPU"));
    if (ctx.HasInput("Bias")) {
      RunKernel<true>(ctx);
    } else {
      this->template RunKernel<false>(ctx);
    }
  }

  template <bool kHasBias>
  void RunKernel(const framework::ExecutionContext& ctx) const {
    const auto* input = ctx.Input<Tensor>("Input");
    const auto* filter = ctx.Input<Tensor>("Filter");
    const auto* bias = ctx.HasInput("Bias") ? ctx.Input<Tensor>("Bias") : nullptr;
    auto* output = ctx.Output<Tensor>("Output");

    ConvMKLDNNHandler handler(ctx, output);
    Arguments arguments = {
        {DNNL_ARG_SRC, Wrap(ctx, handler.src, input->data<T>())},
        {DNNL_ARG_WEIGHTS, Wrap(ctx, handler.weights, filter->data<T>())},
        {DNNL_ARG_DST, Wrap(ctx, handler.dst, output->mutable_data<T>(ctx.GetPlace()))}};
    dnnl::memory::desc bias_desc;
    if (kHasBias) {
      bias_desc = Describe({bias->numel()}, Tag::x);
      arguments[DNNL_ARG_BIAS] = Wrap(ctx, bias_desc, bias->data<T>());
    }
    Execute(dnnl::convolution_forward(handler.Forward(bias_desc, FusedActivation(ctx))), arguments);
  }
};

template <typename T>
class ConvMKLDNNGradOpKernel : public framework::OpKernel<T> {
 public:
  void Compute(const framework::ExecutionContext& ctx) const override {
    const Tensor* input = ctx.Input<Tensor>("Input");
    const Tensor* filter = ctx.Input<Tensor>("Filter");
    const Tensor* output_grad = ctx.Input<Tensor>(framework::GradVarName("Output"));
    Tensor* input_grad = ctx.Output<Tensor>(framework::GradVarName("Input"));
    Tensor* filter_grad = ctx.Output<Tensor>(framework::GradVarName("Filter"));
    auto place = ctx.GetPlace();

    ConvMKLDNNHandler handler(ctx, output_grad);
    const auto incoming = Wrap(ctx, handler.dst, output_grad->data<T>());
    if (input_grad) {
      Execute(handler.Backward<dnnl::convolution_backward_data>(),
              {{DNNL_ARG_DIFF_DST, incoming},
               {DNNL_ARG_WEIGHTS, Wrap(ctx, handler.weights, filter->data<T>())},
               {DNNL_ARG_DIFF_SRC, Wrap(ctx, handler.src, input_grad->mutable_data<T>(place))}});
    }
    if (filter_grad) {
      T* values = filter_grad->mutable_data<T>(filter->dims(), place);
      Execute(handler.Backward<dnnl::convolution_backward_weights>(),
              {{DNNL_ARG_DIFF_DST, incoming},
               {DNNL_ARG_SRC, Wrap(ctx, handler.src, input->data<T>())},
               {DNNL_ARG_DIFF_WEIGHTS, Wrap(ctx, handler.weights, values)}});
    }
  }
};

}  // namespace operators
}  // namespace paddle

namespace ops = paddle::operators;

REGISTER_OP_KERNEL(conv2d, MKLDNN, ::paddle::platform::CPUPlace, ops::ConvMKLDNNOpKernel<float>);
REGISTER_OP_KERNEL(conv2d_grad, MKLDNN, ::paddle::platform::CPUPlace,
                   ops::ConvMKLDNNGradOpKernel<float>);
