// Convolution and its gradients as implicit matrix products, one for each group:
//
//                    rows             columns          depth                     gathered from
//   forward          output pixels    output channels  taps x input channels     the input
//   input gradient   input pixels     input channels   taps x output channels    out_grad
//   filter gradient  taps x channels  output channels  output pixels             the input
#include "blocks.h"
#include "impl/kernels/conv_grad_kernels.h"
#include "impl/kernels/conv_kernels.h"

namespace phi {
namespace {

using cuda::Digits, cuda::Divisor, cuda::Image, cuda::ImageOf, cuda::kSpatial;

// The geometry with three spatial axes, and with channels counted within a group.
struct Shape {
  explicit Shape(const ConvGeometry& g)
      : strides(g.strides.Aligned(kSpatial, 1)),
        dilations(g.dilations.Aligned(kSpatial, 1)),
        pads(g.pad_before.Aligned(kSpatial, 0)),
        inputs(g.filter[1]),
        outputs(g.filter[0] / g.groups),
        taps(product(g.filter.Slice(2, g.filter.size()))) {}

  DDim strides, dilations, pads;
  int64_t inputs, outputs, taps;
};

DDim Negated(DDim values) {
  for (int64_t& value : values) value = -value;
  return values;
}

int64_t CountPixels(const DDim& image) { return image[0] * product(image.Slice(2, image.size())); }

Digits ChannelDigits(int64_t stride) {
  Digits digits;
  digits.sample_stride = stride;
  return digits;
}

// The pixels of an image, or with `channels` the taps of a filter.
Digits DigitsOf(const Image& image, int64_t channels = 1, int64_t channel_stride = 0) {
  Digits digits = ChannelDigits(image.sample_stride);
  digits.channels = Divisor(channels);
  digits.channel_stride = channel_stride;
  for (int axis = 0; axis < kSpatial; ++axis) {
    digits.size[axis] = Divisor(image.size[axis]);
    digits.stride[axis] = image.stride[axis];
  }
  return digits;
}

// The same digits, as coordinates in `source`.
Digits Pointing(Digits digits, const Image& source, const DDim& step, const DDim& origin) {
  digits.sample_stride = source.sample_stride;
  digits.channel_stride = source.channel_stride;
  std::ranges::fill(digits.stride, 0);
  std::ranges::copy(step, digits.step);
  std::ranges::copy(origin, digits.origin);
  return digits;
}

cuda::GemmArgs GatheringFrom(const Image& source, DataType dtype, const DDim& spacing = {1, 1, 1}) {
  cuda::GemmArgs args{};
  args.type = cuda::ElementOf(dtype);
  args.gathers = true;
  for (int axis = 0; axis < kSpatial; ++axis) {
    args.gather.spacing[axis] = Divisor(spacing[axis]);
    args.gather.size[axis] = source.size[axis];
    args.gather.stride[axis] = source.stride[axis];
  }
  return args;
}

cuda::Walk<3> Groups(const ConvGeometry& g, int64_t a, int64_t b, int64_t c) {
  return cuda::MakeWalk<3>({g.groups}, {DDim{a}, DDim{b}, DDim{c}});
}

bool IsDepthwise(const ConvGeometry& g) { return g.groups > 1 && g.filter[1] == 1; }

cuda::DepthwiseArgs DepthwiseOf(const Shape& s, DataType dtype, const Image& x, const Image& w,
                                const Image& y, const cuda::Sweep& sweep) {
  cuda::DepthwiseArgs args{};
  args.type = cuda::ElementOf(dtype);
  args.input = x;
  args.filter = w;
  args.output = y;
  args.sweep = sweep;
  args.multiplier = Divisor(s.outputs);
  for (int axis = 0; axis < kSpatial; ++axis) {
    args.stride[axis] = Divisor(s.strides[axis]);
    args.dilation[axis] = s.dilations[axis];
    args.pad[axis] = s.pads[axis];
  }
  return args;
}

DenseTensor InputGrad(const GPUContext& dev_ctx, const ConvGeometry& g, const DenseTensor& filter,
                      const DenseTensor& out_grad, const Epilogue& epilogue) {
  const Shape s(g);
  const DDim order = cuda::ImageOrderLike(out_grad);
  DenseTensor result = dev_ctx.Empty({cuda::ProductType(dev_ctx, filter.dtype()), g.input}, order);
  const cuda::PreparedFusion prepared(dev_ctx, epilogue, result.dtype(), order);
  const Image x = ImageOf(dev_ctx, result), w = ImageOf(dev_ctx, filter),
              y = ImageOf(dev_ctx, out_grad);
  if (IsDepthwise(g) && s.outputs > 0) {
    auto args = DepthwiseOf(s, filter.dtype(), x, w, y, cuda::SweepOf(g.input, order));
    args.result_type = cuda::ElementOf(result.dtype());
    args.fusion = prepared.fusion();
    PHI_CUDA_CHECK(cuda::LaunchDepthwiseInputGrad(dev_ctx.queue(), args));
    return result;
  }
  const Digits pixels = DigitsOf(x), taps = DigitsOf(w, s.outputs, w.sample_stride);
  cuda::GemmArgs args = GatheringFrom(y, filter.dtype(), s.strides);
  args.c_type = cuda::ElementOf(result.dtype());
  args.rows = CountPixels(g.input);
  args.columns = s.inputs;
  args.depth = s.taps * s.outputs;
  args.a = {y.data, Pointing(pixels, y, {1, 1, 1}, s.pads),
            Pointing(taps, y, Negated(s.dilations), {}), y.channel_stride == 1};
  args.b = {w.data, taps, ChannelDigits(w.channel_stride), w.channel_stride < w.sample_stride};
  args.c = {x.data, pixels, ChannelDigits(x.channel_stride), x.channel_stride == 1};
  args.batch = Groups(g, s.outputs * y.channel_stride, s.outputs * w.sample_stride,
                      s.inputs * x.channel_stride);
  args.fusion = prepared.fusion();
  PHI_CUDA_CHECK(cuda::LaunchGemm(dev_ctx.queue(), args));
  return result;
}

}  // namespace

template <>
DenseTensor ConvForward(const GPUContext& dev_ctx, const ConvGeometry& g, const DenseTensor& input,
                        const DenseTensor& filter, const Epilogue& epilogue) {
  const Shape s(g);
  const DDim order = cuda::ImageOrderLike(input);
  DenseTensor result = dev_ctx.Empty({cuda::ProductType(dev_ctx, input.dtype()), g.output}, order);
  const cuda::PreparedFusion prepared(dev_ctx, epilogue, result.dtype(), order);
  const Image x = ImageOf(dev_ctx, input), w = ImageOf(dev_ctx, filter),
              y = ImageOf(dev_ctx, result);
  if (IsDepthwise(g)) {
    auto args = DepthwiseOf(s, input.dtype(), x, w, y, cuda::SweepOf(g.output, order));
    args.result_type = cuda::ElementOf(result.dtype());
    args.fusion = prepared.fusion();
    PHI_CUDA_CHECK(cuda::LaunchDepthwise(dev_ctx.queue(), args));
    return result;
  }
  const Digits pixels = DigitsOf(y), taps = DigitsOf(w, s.inputs, w.channel_stride);
  cuda::GemmArgs args = GatheringFrom(x, input.dtype());
  args.c_type = cuda::ElementOf(result.dtype());
  args.rows = CountPixels(g.output);
  args.columns = s.outputs;
  args.depth = s.taps * s.inputs;
  args.a = {x.data, Pointing(pixels, x, s.strides, Negated(s.pads)),
            Pointing(taps, x, s.dilations, {}), x.channel_stride == 1};
  args.b = {w.data, taps, ChannelDigits(w.sample_stride), w.sample_stride == 1};
  args.c = {y.data, pixels, ChannelDigits(y.channel_stride), y.channel_stride == 1};
  args.batch = Groups(g, s.inputs * x.channel_stride, s.outputs * w.sample_stride,
                      s.outputs * y.channel_stride);
  args.fusion = prepared.fusion();
  PHI_CUDA_CHECK(cuda::LaunchGemm(dev_ctx.queue(), args));
  return result;
}

template <>
DenseTensor ConvInputGrad(const GPUContext& dev_ctx, const ConvGeometry& g,
                          const DenseTensor& filter, const DenseTensor& out_grad) {
  return InputGrad(dev_ctx, g, filter, out_grad, {});
}

template <>
DenseTensor ConvTransposed(const GPUContext& dev_ctx, const ConvGeometry& g, const DenseTensor& x,
                           const DenseTensor& filter, const Epilogue& epilogue) {
  return InputGrad(dev_ctx, g, filter, x, epilogue);
}

template <>
DenseTensor ConvFilterGrad(const GPUContext& dev_ctx, const ConvGeometry& g,
                           const DenseTensor& input, const DenseTensor& out_grad) {
  const MetaTensor result(input.dtype(), g.filter);
  if (result.numel() == 0 || out_grad.numel() == 0) return Full(dev_ctx, result, 0);
  const Shape s(g);
  const Image x = ImageOf(dev_ctx, input), y = ImageOf(dev_ctx, out_grad);
  const Image w = cuda::LayoutOf(g.filter, RowMajorStrides(g.filter));
  if (IsDepthwise(g)) {
    auto args = DepthwiseOf(s, input.dtype(), x, w, y,
                            cuda::SweepOf(g.output, cuda::ImageOrderLike(out_grad)));
    args.splits = cuda::DepthwiseFilterSplits(dev_ctx.queue(), args);
    const DenseTensor parts = dev_ctx.Empty({DataType::FLOAT32, {args.splits, result.numel()}});
    args.filter.data = parts.raw_data();
    PHI_CUDA_CHECK(cuda::LaunchDepthwiseFilterGrad(dev_ctx.queue(), args));
    return cuda::SumSplits(dev_ctx, parts, result);
  }
  const Digits pixels = DigitsOf(y), taps = DigitsOf(w, s.inputs, w.channel_stride);
  cuda::GemmArgs args = GatheringFrom(x, input.dtype());
  args.rows = s.taps * s.inputs;
  args.columns = s.outputs;
  args.depth = CountPixels(g.output);
  args.a = {x.data, Pointing(taps, x, s.dilations, {}),
            Pointing(pixels, x, s.strides, Negated(s.pads)), x.channel_stride != 1};
  args.b = {y.data, pixels, ChannelDigits(y.channel_stride), y.channel_stride == 1};
  args.c = {nullptr, taps, ChannelDigits(w.sample_stride), false};
  args.batch = Groups(g, s.inputs * x.channel_stride, s.outputs * y.channel_stride,
                      s.outputs * w.sample_stride);
  return cuda::RunGemm(dev_ctx, args, result);
}

}  // namespace phi

PHI_REGISTER(module) {
  using namespace phi;
  const auto forward = [](Kernel* kernel) {
    phi::cuda::NameNative(kernel);
    kernel->Honours(extra::force_fp32_output);
  };
  RegisterConvKernels<GPUContext, float, float16, bfloat16>(module, DataLayout::STRIDED, forward);
  RegisterConvGradKernels<GPUContext, float, float16, bfloat16>(module, DataLayout::STRIDED,
                                                                phi::cuda::NameNative);
}
