#include <algorithm>
#include <cmath>

#include "paddle/fluid/framework/op_registry.h"
#include "window_mkldnn.h"

namespace paddle {
namespace operators {

template <typename T>
class PoolMKLDNNHandler {
 public:
  PoolMKLDNNHandler(const framework::ExecutionContext& ctx, const dnnl::engine& engine,
                    const Tensor* x, const Tensor* out)
      : engine_(engine), window_(ctx) {
    if (ctx.Attr<bool>("adaptive") || ctx.Attr<bool>("ceil_mode")) {
      PADDLE_THROW(platform::errors::Unimplemented("only whole, equal windows are supported"));
    }
    if (!std::all_of(x->data<T>(), x->data<T>() + x->numel(),
                     [](T v) { return std::isfinite(v); })) {
      PADDLE_THROW(platform::errors::Unimplemented("only finite values are supported"));
    }
    src = DescribeImage(ctx, x);
    dst = DescribeImage(ctx, out);
    std::vector<int> ksize = ctx.Attr<std::vector<int>>("ksize");
    if (ctx.Attr<bool>("global_pooling")) {
      ksize = {static_cast<int>(src.get_dims()[2]), static_cast<int>(src.get_dims()[3])};
      window_.before = window_.after = {0, 0};
    }
    size_.assign(ksize.begin(), ksize.end());
    for (int axis : {0, 1}) {
      if (std::max(window_.before[axis], window_.after[axis]) >= size_[axis]) {
        PADDLE_THROW(platform::errors::Unimplemented("a window would hold only padding"));
      }
    }
    algorithm_ = ChooseAlgorithm(ctx);
  }

  dnnl::pooling_forward::primitive_desc Forward(dnnl::prop_kind kind) const {
    return {engine_, kind,   algorithm_,     src,          dst, window_.strides,
            size_,   {0, 0}, window_.before, window_.after};
  }

  dnnl::pooling_backward::primitive_desc Backward() const {
    return {engine_,
            algorithm_,
            src,
            dst,
            window_.strides,
            size_,
            {0, 0},
            window_.before,
            window_.after,
            Forward(dnnl::prop_kind::forward_training)};
  }

  // Gives the workspace, which remembers where each maximum was.
  dnnl::memory RunForward(dnnl::prop_kind kind, const T* x, T* out) const {
    const auto forward = Forward(kind);
    dnnl::memory workspace(forward.workspace_desc(), engine_);
    Execute(dnnl::pooling_forward(forward),
            {{DNNL_ARG_SRC, dnnl::memory(src, engine_, const_cast<T*>(x))},
             {DNNL_ARG_DST, dnnl::memory(dst, engine_, out)},
             {DNNL_ARG_WORKSPACE, workspace}});
    return workspace;
  }

  dnnl::memory::desc src, dst;

 private:
  static dnnl::algorithm ChooseAlgorithm(const framework::ExecutionContext& ctx) {
    if (ctx.Attr<std::string>("pooling_type") == "max") return dnnl::algorithm::pooling_max;
    return ctx.Attr<bool>("exclusive") ? dnnl::algorithm::pooling_avg_exclude_padding
                                       : dnnl::algorithm::pooling_avg_include_padding;
  }

  dnnl::engine engine_;
  Window window_;
  dnnl::memory::dims size_;
  dnnl::algorithm algorithm_;
};

template <typename T>
class PoolMKLDNNOpKernel : public framework::OpKernel<T> {
 public:
  void Compute(const framework::ExecutionContext& ctx) const override {
    auto& dev_ctx = ctx.template device_context<platform::MKLDNNDeviceContext>();
    const Tensor* x = ctx.Input<Tensor>("X");
    Tensor* out = ctx.Output<Tensor>("Out");

    PoolMKLDNNHandler<T> handler(ctx, dev_ctx.GetEngine(), x, out);
    const auto kind = ctx.Attr<bool>("is_test") ? dnnl::prop_kind::forward_inference
                                                : dnnl::prop_kind::forward_training;
    handler.RunForward(kind, x->data<T>(), out->mutable_data<T>(ctx.GetPlace()));
  }
};

template <typename T>
class PoolMKLDNNGradOpKernel : public framework::OpKernel<T> {
 public:
  void Compute(const framework::ExecutionContext& context) const override {
    auto& dev_ctx = context.template device_context<platform::MKLDNNDeviceContext>();
    const Tensor* x = context.Input<Tensor>("X");
    const Tensor* out_grad = context.Input<Tensor>(framework::GradVarName("Out"));
    Tensor* dx = context.Output<Tensor>(framework::GradVarName("X"));

    PoolMKLDNNHandler<T> handler(context, dev_ctx.GetEngine(), x, out_grad);
    Tensor out;
    T* recomputed = out.mutable_data<T>(out_grad->dims(), context.GetPlace());
    const auto workspace =
        handler.RunForward(dnnl::prop_kind::forward_training, x->data<T>(), recomputed);
    T* values = dx->mutable_data<T>(context.GetPlace());
    Execute(dnnl::pooling_backward(handler.Backward()),
            {{DNNL_ARG_DIFF_DST, Wrap(context, handler.dst, out_grad->data<T>())},
             {DNNL_ARG_DIFF_SRC, Wrap(context, handler.src, values)},
             {DNNL_ARG_WORKSPACE, workspace}});
  }
};

}  // namespace operators
}  // namespace paddle

namespace ops = paddle::operators;

REGISTER_OP_KERNEL(pool2d, MKLDNN, ::paddle::platform::CPUPlace, ops::PoolMKLDNNOpKernel<float>);
REGISTER_OP_KERNEL(pool2d_grad, MKLDNN, ::paddle::platform::CPUPlace,
                   ops::PoolMKLDNNGradOpKernel<float>);
