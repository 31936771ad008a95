#include "backend.h"
#include "impl/batch_norm_kernels.h"

namespace phi {
namespace {

using Flags = dnnl::normalization_flags;

// x stays row-major or channels-last, whichever it is. oneDNN sees it as [N, C, pixels, 1].
struct Image {
  explicit Image(const DenseTensor& x)
      : channels_last(x.IsDenseIn(ChannelsLastOrder(x.rank()))),
        order(ChannelFormat{channels_last}.CallOrder(x.rank())),
        dims{x.dims()[0], x.dims()[1], product(x.dims().Slice(2, x.rank())), 1} {}

  dnnl::memory::desc Describe() const {
    return onednn::Describe({DataType::FLOAT32, dims}, ChannelFormat{channels_last}.CallOrder(4));
  }

  bool channels_last;
  DDim order, dims;
};

Flags FlagsFor(bool measure) {
  return Flags::use_scale | Flags::use_shift | (measure ? Flags::none : Flags::use_global_stats);
}

}  // namespace

template <>
DenseTensor Normalize(const OneDNNContext& dev_ctx, const DenseTensor& x, const DenseTensor& scale,
                      const DenseTensor& bias, double epsilon, bool measure,
                      BatchStatistics* statistics) {
  const Image image(x);
  const auto primitive =
      dev_ctx.State(StateKey(image.dims, image.channels_last, epsilon, measure), [&] {
        return onednn::Primitive([&](auto& attr) {
          const auto purpose =
              measure ? dnnl::prop_kind::forward_training : dnnl::prop_kind::forward_inference;
          return dnnl::batch_normalization_forward::primitive_desc(
              dev_ctx.GetEngine(), purpose, image.Describe(), image.Describe(), epsilon,
              FlagsFor(measure), attr);
        });
      });
  if (measure) *statistics = {dev_ctx.Empty(scale), dev_ctx.Empty(scale)};
  const DenseTensor source = InOrder(dev_ctx, x, image.order),
                    result = dev_ctx.Empty(x, image.order);
  primitive->Run(dev_ctx, {{DNNL_ARG_SRC, &source},
                           {DNNL_ARG_MEAN, &statistics->mean},
                           {DNNL_ARG_VARIANCE, &statistics->variance},
                           {DNNL_ARG_SCALE, &scale},
                           {DNNL_ARG_SHIFT, &bias},
                           {DNNL_ARG_DST, &result}});
  return result;
}

template <>
NormalizeGradients NormalizeGrad(const OneDNNContext& dev_ctx, const DenseTensor& x,
                                 const DenseTensor& scale, const DenseTensor& mean,
                                 const DenseTensor& inverse_deviation, const DenseTensor& out_grad,
                                 bool measured) {
  const Image image(x);
  // This variance already includes epsilon.
  constexpr float kNoEpsilon = 0;
  DenseTensor variance = dev_ctx.Empty(scale);
  std::transform(inverse_deviation.data<float>(), inverse_deviation.data<float>() + scale.numel(),
                 variance.data<float>(), [](double inverse) { return 1 / (inverse * inverse); });
  const auto primitive = dev_ctx.State(StateKey(image.dims, image.channels_last, measured), [&] {
    return onednn::Primitive([&](auto& attr) {
      const auto data = image.Describe();
      const dnnl::batch_normalization_forward::primitive_desc forward(
          dev_ctx.GetEngine(), dnnl::prop_kind::forward_training, data, data, kNoEpsilon,
          FlagsFor(measured), attr);
      return dnnl::batch_normalization_backward::primitive_desc(
          dev_ctx.GetEngine(), dnnl::prop_kind::backward, data, data, data, kNoEpsilon,
          FlagsFor(measured), forward, attr);
    });
  });
  const DenseTensor source = InOrder(dev_ctx, x, image.order),
                    dy = InOrder(dev_ctx, out_grad, image.order);
  const NormalizeGradients gradients{dev_ctx.Empty(x, image.order), dev_ctx.Empty(scale),
                                     dev_ctx.Empty(scale)};
  primitive->Run(dev_ctx, {{DNNL_ARG_SRC, &source},
                           {DNNL_ARG_MEAN, &mean},
                           {DNNL_ARG_VARIANCE, &variance},
                           {DNNL_ARG_SCALE, &scale},
                           {DNNL_ARG_DIFF_DST, &dy},
                           {DNNL_ARG_DIFF_SRC, &gradients.x},
                           {DNNL_ARG_DIFF_SCALE, &gradients.scale},
                           {DNNL_ARG_DIFF_SHIFT, &gradients.bias}});
  return gradients;
}

}  // namespace phi

PD_REGISTER_KERNEL(batch_norm, OneDNN, ONEDNN, phi::BatchNormKernel, float) {}
PD_REGISTER_KERNEL(batch_norm_grad, OneDNN, ONEDNN, phi::BatchNormGradKernel, float) {}
