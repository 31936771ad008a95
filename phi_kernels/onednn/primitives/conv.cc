// Images are channels-last, which is what oneDNN's fastest convolutions want and what strides can
// express: a result reaches NumPy, or the next kernel, without a copy.
#include "impl/host/conversions.h"
#include "impl/kernels/conv_grad_kernels.h"
#include "impl/kernels/conv_kernels.h"
#include "onednn/backend.h"
#include "onednn/long_sums.h"
#include "onednn/primitives/bfloat16.h"
#include "onednn/primitives/epilogue.h"
#include "phi/core/strided.h"

namespace phi {
namespace {

constexpr auto kDirect = dnnl::algorithm::convolution_direct;

// oneDNN gives the groups an axis of their own.
DDim GroupedDims(const ConvGeometry& g) {
  DDim dims = g.filter;
  if (g.groups == 1) return dims;
  dims[0] /= g.groups;
  dims.insert(0, g.groups);
  return dims;
}

// The arguments that the three kinds of primitive descriptor share.
struct Descriptors {
  explicit Descriptors(const ConvGeometry& g, DataType dtype = DataType::FLOAT32)
      : input(onednn::Describe({dtype, g.input}, ChannelsLastOrder(g.input.size()))),
        output(onednn::Describe({DataType::FLOAT32, g.output}, ChannelsLastOrder(g.input.size()))),
        filter(onednn::Dims(GroupedDims(g)), input.get_data_type(), dnnl::memory::format_tag::any),
        strides(onednn::Dims(g.strides)),
        gaps(onednn::Dims(g.dilations)),
        before(onednn::Dims(g.pad_before)),
        after(onednn::Dims(g.pad_after)) {
    if (!onednn::FitsWindowKernels({g.input, g.output},
                                   {g.strides, g.dilations, g.pad_before, g.pad_after})) {
      Throw(ErrorCode::kUnsupported, onednn::kTooLargeForWindowKernels);
    }
    for (int axis = 0; axis < g.spatial_rank(); ++axis) {
      if (after[axis] + strides[axis] <= 0) {
        Throw(ErrorCode::kUnsupported, "output_padding adds a whole stride beyond the padding");
      }
      --gaps[axis];
    }
  }

  dnnl::convolution_forward::primitive_desc Forward(const OneDNNContext& dev_ctx,
                                                    dnnl::prop_kind purpose,
                                                    const dnnl::memory::desc& bias,
                                                    const dnnl::primitive_attr& attr) const {
    return {dev_ctx.GetEngine(),
            purpose,
            kDirect,
            input,
            filter,
            bias,
            output,
            strides,
            gaps,
            before,
            after,
            attr};
  }

  template <typename Backward>
  typename Backward::primitive_desc Gradient(const OneDNNContext& dev_ctx,
                                             const dnnl::primitive_attr& attr) const {
    const auto forward = Forward(dev_ctx, dnnl::prop_kind::forward_training, {}, attr);
    return {dev_ctx.GetEngine(),
            kDirect,
            input,
            filter,
            output,
            strides,
            gaps,
            before,
            after,
            forward,
            attr};
  }

  dnnl::memory::desc input, output, filter;
  dnnl::memory::dims strides, gaps, before, after;
};

struct ConvState {
  ConvState(int filter_role, const onednn::Primitive::Describe& describe)
      : primitive(describe),
        filter_layout(
            onednn::Layout::Of(primitive.desc().query_md(dnnl::query::exec_arg_md, filter_role))) {}

  DenseTensor Pack(const OneDNNContext& dev_ctx, const ConvGeometry& g,
                   const DenseTensor& filter) const {
    DDim strides = filter.strides();
    if (g.groups > 1) strides.insert(0, strides[0] * (g.filter[0] / g.groups));
    return filter_layout->Pack(dev_ctx, filter.View(GroupedDims(g), strides));
  }

  onednn::Primitive primitive;
  std::shared_ptr<const onednn::Layout> filter_layout;
};

template <typename... More>
StateKey KeyOf(const ConvGeometry& g, const More&... more) {
  return StateKey(g.input, g.filter, g.groups, g.strides, g.dilations, g.pad_before, g.pad_after,
                  more...);
}

// Whether the convolution only picks every so many pixels, and mixes their channels.
bool IsStridedPointwise(const ConvGeometry& g) {
  for (int axis = 0; axis < g.spatial_rank(); ++axis) {
    const bool ends_inside = (g.output[axis + 2] - 1) * g.strides[axis] < g.input[axis + 2];
    if (g.filter[axis + 2] != 1 || g.pad_before[axis] != 0 || !ends_inside) return false;
  }
  return std::ranges::max(g.strides) > 1;
}

// Copies the pixels that such a convolution reads, and makes `g` the convolution of that copy.
DenseTensor PickPixels(const OneDNNContext& dev_ctx, const DenseTensor& input, ConvGeometry& g) {
  DDim strides = input.strides();
  for (int axis = 0; axis < g.spatial_rank(); ++axis) {
    g.input[axis + 2] = g.output[axis + 2];
    strides[axis + 2] *= std::exchange(g.strides[axis], 1);
    g.pad_after[axis] = 0;
  }
  DenseTensor picked = dev_ctx.Empty({input.dtype(), g.input}, ChannelsLastOrder(input.rank()));
  CopyInto(input.View(g.input, strides), &picked);
  return picked;
}

// `dtype` is that of the input.
std::shared_ptr<const ConvState> ForwardState(const OneDNNContext& dev_ctx, const ConvGeometry& g,
                                              DataType dtype, const Epilogue& epilogue) {
  return dev_ctx.State(KeyOf(g, dtype, onednn::KeyOf(epilogue)), [&] {
    return ConvState(DNNL_ARG_WEIGHTS, [&](dnnl::primitive_attr& attr) {
      attr.set_post_ops(onednn::PostOps(epilogue));
      const auto bias = epilogue.bias ? onednn::Describe({DataType::FLOAT32, epilogue.bias->dims()})
                                      : dnnl::memory::desc();
      auto desc =
          Descriptors(g, dtype).Forward(dev_ctx, dnnl::prop_kind::forward_inference, bias, attr);
      // In oneDNN 3.2, this kernel's sum step crashes unless the channels fill whole vectors.
      if (epilogue.residual && desc.impl_info_str() == std::string_view("jit_dw:sse41"))
        desc.next_impl();
      onednn::DeclineSlowBfloat16(desc);
      return desc;
    });
  });
}

}  // namespace

template <>
DenseTensor ConvForward(const OneDNNContext& dev_ctx, const ConvGeometry& g,
                        const DenseTensor& input, const DenseTensor& filter,
                        const Epilogue& epilogue) {
  if (onednn::ResultTerms(g) > onednn::kLongestSum) {
    return onednn::ResultInHalves(dev_ctx, g, input, filter, epilogue, [&](const auto&... half) {
      return ConvForward(dev_ctx, half..., {});
    });
  }
  constexpr DataType kSums = DataType::FLOAT32;
  const auto state = ForwardState(dev_ctx, g, input.dtype(), epilogue);
  const DDim order = ChannelsLastOrder(input.rank());
  const DenseTensor image = InOrder(dev_ctx, input, order),
                    weights = state->Pack(dev_ctx, g, filter);
  const DenseTensor bias =
      epilogue.bias ? ConvertFloats(dev_ctx, *epilogue.bias, kSums) : DenseTensor();
  const DenseTensor result = epilogue.residual ? Copy(dev_ctx, *epilogue.residual, kSums, order)
                                               : dev_ctx.Empty({kSums, g.output}, order);
  state->primitive.Run(dev_ctx, {{DNNL_ARG_SRC, &image},
                                 {DNNL_ARG_WEIGHTS, &weights},
                                 {DNNL_ARG_BIAS, epilogue.bias ? &bias : nullptr},
                                 {DNNL_ARG_DST, &result}});
  return onednn::Activated(dev_ctx, result, epilogue.activation);
}

template <>
DenseTensor ConvInputGrad(const OneDNNContext& dev_ctx, const ConvGeometry& g,
                          const DenseTensor& filter, const DenseTensor& out_grad) {
  if (onednn::InputGradTerms(g) > onednn::kLongestSum) {
    return onednn::InputGradInHalves(dev_ctx, g, filter, out_grad, [&](const auto&... half) {
      return ConvInputGrad(dev_ctx, half...);
    });
  }
  const auto state = dev_ctx.State(KeyOf(g), [&] {
    return ConvState(DNNL_ARG_WEIGHTS, [&](auto& attr) {
      return Descriptors(g).Gradient<dnnl::convolution_backward_data>(dev_ctx, attr);
    });
  });
  const DDim order = ChannelsLastOrder(filter.rank());
  const DenseTensor dy = InOrder(dev_ctx, out_grad, order),
                    weights = state->Pack(dev_ctx, g, filter);
  const DenseTensor dx = dev_ctx.Empty({filter.dtype(), g.input}, order);
  state->primitive.Run(
      dev_ctx, {{DNNL_ARG_DIFF_DST, &dy}, {DNNL_ARG_WEIGHTS, &weights}, {DNNL_ARG_DIFF_SRC, &dx}});
  return dx;
}

template <>
DenseTensor ConvFilterGrad(const OneDNNContext& dev_ctx, const ConvGeometry& g,
                           const DenseTensor& input, const DenseTensor& out_grad) {
  if (onednn::FilterGradTerms(g) > onednn::kLongestSum) {
    return onednn::FilterGradInHalves(dev_ctx, g, input, out_grad, [&](const auto&... half) {
      return ConvFilterGrad(dev_ctx, half...);
    });
  }
  // oneDNN 3.2 would make this copy itself, and overrun its scratch memory if channels are few.
  if (IsStridedPointwise(g)) {
    ConvGeometry unstrided = g;
    const DenseTensor picked = PickPixels(dev_ctx, input, unstrided);
    return ConvFilterGrad(dev_ctx, unstrided, picked, out_grad);
  }
  const auto state = dev_ctx.State(KeyOf(g), [&] {
    return ConvState(DNNL_ARG_DIFF_WEIGHTS, [&](auto& attr) {
      return Descriptors(g).Gradient<dnnl::convolution_backward_weights>(dev_ctx, attr);
    });
  });
  const DDim order = ChannelsLastOrder(input.rank());
  const DenseTensor image = InOrder(dev_ctx, input, order), dy = InOrder(dev_ctx, out_grad, order);
  const DenseTensor packed = state->filter_layout->Empty(dev_ctx, {input.dtype(), GroupedDims(g)});
  state->primitive.Run(
      dev_ctx,
      {{DNNL_ARG_SRC, &image}, {DNNL_ARG_DIFF_DST, &dy}, {DNNL_ARG_DIFF_WEIGHTS, &packed}});
  return state->filter_layout->ToRowMajor(packed).Reshaped(g.filter);
}

}  // namespace phi

PHI_REGISTER(module) {
  using namespace phi;
  RegisterHostConvKernels<OneDNNContext, float>(module, DataLayout::ONEDNN);
  RegisterConvGradKernels<OneDNNContext, float>(module, DataLayout::ONEDNN, KeepDefaults);
  const auto in_bfloat16 = [](Kernel* kernel) {
    HonourFusedExtras(kernel);
    onednn::UseBfloat16Instructions(kernel);
  };
  RegisterFamily<ConvFamily<OneDNNContext>, bfloat16>(module, DataLayout::ONEDNN, in_bfloat16,
                                                      ops::conv2d{});
}
