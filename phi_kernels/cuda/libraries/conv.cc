#include "impl/kernels/conv_grad_kernels.h"
#include "impl/kernels/conv_kernels.h"
#include "library.h"

namespace phi {
namespace cuda {
namespace {

// One convolution, in cuDNN's terms.
struct Descriptors {
  Descriptors(const ConvPlan& plan, DataType dtype, bool channels_last)
      : x(Describe(plan.input, dtype)), y(Describe(plan.output, dtype)) {
    cudnnFilterDescriptor_t filter;
    PHI_CUDA_CHECK(cudnnCreateFilterDescriptor(&filter));
    w = {filter, cudnnDestroyFilterDescriptor};
    PHI_CUDA_CHECK(cudnnSetFilterNdDescriptor(filter, CudnnType(dtype),
                                              channels_last ? CUDNN_TENSOR_NHWC : CUDNN_TENSOR_NCHW,
                                              plan.filter.dims.size(), plan.filter.dims.data()));
    cudnnConvolutionDescriptor_t made;
    PHI_CUDA_CHECK(cudnnCreateConvolutionDescriptor(&made));
    conv = {made, cudnnDestroyConvolutionDescriptor};
    PHI_CUDA_CHECK(cudnnSetConvolutionNdDescriptor(made, plan.pads.size(), plan.pads.data(),
                                                   plan.strides.data(), plan.dilations.data(),
                                                   CUDNN_CROSS_CORRELATION, CUDNN_DATA_FLOAT));
    PHI_CUDA_CHECK(cudnnSetConvolutionGroupCount(made, plan.groups));
  }

  void SetMath(cudnnMathType_t math) {
    PHI_CUDA_CHECK(cudnnSetConvolutionMathType(conv.get(), math));
  }

  Owned<cudnnTensorDescriptor_t> x, y;
  Owned<cudnnFilterDescriptor_t> w;
  Owned<cudnnConvolutionDescriptor_t> conv;
};

// The three directions have functions of one form, which name the two operands and then the result.
// FFT and Winograd are left out: they would spread one NaN or infinity over a whole tile.
struct Forward {
  using Performance = cudnnConvolutionFwdAlgoPerf_t;
  static constexpr const char* kName = "forward";
  static constexpr int kAlgorithms = CUDNN_CONVOLUTION_FWD_ALGO_COUNT;
  static constexpr cudnnConvolutionFwdAlgo_t kDirect[] = {
      CUDNN_CONVOLUTION_FWD_ALGO_IMPLICIT_GEMM, CUDNN_CONVOLUTION_FWD_ALGO_IMPLICIT_PRECOMP_GEMM,
      CUDNN_CONVOLUTION_FWD_ALGO_GEMM};
  static constexpr auto Guess = cudnnGetConvolutionForwardAlgorithm_v7;
  static constexpr auto Time = cudnnFindConvolutionForwardAlgorithmEx;
  static constexpr auto WorkspaceSize = cudnnGetConvolutionForwardWorkspaceSize;
  static constexpr auto Convolve = cudnnConvolutionForward;
  static auto Roles(const Descriptors& d) { return std::tuple(d.x.get(), d.w.get(), d.y.get()); }
};

struct InputGradient {
  using Performance = cudnnConvolutionBwdDataAlgoPerf_t;
  static constexpr const char* kName = "backward data";
  static constexpr int kAlgorithms = CUDNN_CONVOLUTION_BWD_DATA_ALGO_COUNT;
  static constexpr cudnnConvolutionBwdDataAlgo_t kDirect[] = {CUDNN_CONVOLUTION_BWD_DATA_ALGO_0,
                                                              CUDNN_CONVOLUTION_BWD_DATA_ALGO_1};
  static constexpr auto Guess = cudnnGetConvolutionBackwardDataAlgorithm_v7;
  static constexpr auto Time = cudnnFindConvolutionBackwardDataAlgorithmEx;
  static constexpr auto WorkspaceSize = cudnnGetConvolutionBackwardDataWorkspaceSize;
  static constexpr auto Convolve = cudnnConvolutionBackwardData;
  static auto Roles(const Descriptors& d) { return std::tuple(d.w.get(), d.y.get(), d.x.get()); }
};

struct FilterGradient {
  using Performance = cudnnConvolutionBwdFilterAlgoPerf_t;
  static constexpr const char* kName = "backward filter";
  static constexpr int kAlgorithms = CUDNN_CONVOLUTION_BWD_FILTER_ALGO_COUNT;
  static constexpr cudnnConvolutionBwdFilterAlgo_t kDirect[] = {
      CUDNN_CONVOLUTION_BWD_FILTER_ALGO_0, CUDNN_CONVOLUTION_BWD_FILTER_ALGO_1,
      CUDNN_CONVOLUTION_BWD_FILTER_ALGO_3};
  static constexpr auto Guess = cudnnGetConvolutionBackwardFilterAlgorithm_v7;
  static constexpr auto Time = cudnnFindConvolutionBackwardFilterAlgorithmEx;
  static constexpr auto WorkspaceSize = cudnnGetConvolutionBackwardFilterWorkspaceSize;
  static constexpr auto Convolve = cudnnConvolutionBackwardFilter;
  static auto Roles(const Descriptors& d) { return std::tuple(d.x.get(), d.y.get(), d.w.get()); }
};

// Everything but the tensors that the choice of an algorithm depends on.
struct Settings {
  Settings(const GPUContext& dev_ctx, DataType dtype)
      : timed(dev_ctx.GetDnnAttr(extra::exhaustive_search)),
        workspace_limit(WorkspaceLimit(dev_ctx)),
        // cuDNN's default math rounds float32 to TF32.
        math(dtype != DataType::FLOAT32              ? CUDNN_TENSOR_OP_MATH
             : dev_ctx.GetDnnAttr(extra::allow_tf32) ? CUDNN_DEFAULT_MATH
                                                     : CUDNN_FMA_MATH) {}

  bool timed;
  size_t workspace_limit;
  cudnnMathType_t math;
};

struct Addresses {
  void *first, *second, *result;
};

template <typename Direction>
struct Convolution {
  Descriptors descriptors;
  // Its `memory` is the workspace. There is none if no algorithm fits, which is cached too.
  std::optional<typename Direction::Performance> chosen;
};

template <typename Direction>
Convolution<Direction> Choose(const GPUContext& dev_ctx, Descriptors d, const Settings& settings,
                              const Addresses& at) {
  const cudnnHandle_t handle = CudnnHandle(dev_ctx);
  const auto [first, second, result] = Direction::Roles(d);
  const auto workspace_for = [&, first = first, second = second, result = result](auto algorithm) {
    size_t bytes;
    const cudnnStatus_t status =
        Direction::WorkspaceSize(handle, first, second, d.conv.get(), result, algorithm, &bytes);
    if (CUDNN_STATUS_CATEGORY(status) == CUDNN_STATUS_NOT_SUPPORTED) return std::optional<size_t>();
    Check(status, "cuDNN's workspace query");
    return bytes <= settings.workspace_limit ? std::optional(bytes) : std::nullopt;
  };
  d.SetMath(settings.math);

  // Each algorithm may be listed with and without tensor cores.
  std::vector<typename Direction::Performance> ranked(2 * Direction::kAlgorithms);
  int count = 0;
  if (settings.timed) {
    size_t most = 0;
    for (auto algorithm : Direction::kDirect) {
      most = std::max(most, workspace_for(algorithm).value_or(0));
    }
    const Workspace workspace(dev_ctx, most);
    Check(
        Direction::Time(handle, first, at.first, second, at.second, d.conv.get(), result, at.result,
                        ranked.size(), &count, ranked.data(), workspace.data(), workspace.bytes),
        "cuDNN's search");
  } else {
    Check(Direction::Guess(handle, first, second, d.conv.get(), result, ranked.size(), &count,
                           ranked.data()),
          "cuDNN's heuristic");
  }
  ranked.resize(count);
  for (auto candidate : ranked) {
    if (candidate.status != CUDNN_STATUS_SUCCESS) continue;
    if (!std::ranges::count(Direction::kDirect, candidate.algo)) continue;
    // A candidate's own math type is never allowed to bring TF32 back.
    d.SetMath(settings.math == CUDNN_TENSOR_OP_MATH ? candidate.mathType : settings.math);
    if (const std::optional<size_t> bytes = workspace_for(candidate.algo)) {
      candidate.memory = *bytes;
      return {std::move(d), candidate};
    }
  }
  return {std::move(d), std::nullopt};
}

// The result has the shape `dims`, and like the operands the axis order `order`. With `addend`,
// cuDNN adds to a copy of that.
template <typename Direction>
DenseTensor Run(const GPUContext& dev_ctx, const ConvGeometry& g, const DDim& order,
                const DenseTensor& first, const DenseTensor& second, const DDim& dims,
                const DenseTensor* addend = nullptr) {
  const DataType dtype = first.dtype();
  const bool channels_last = order[1] != 1;
  RequireUnwidened(dev_ctx, dtype);
  const ConvPlan plan = PlanConv(g, channels_last);
  const Settings settings(dev_ctx, dtype);
  const DenseTensor a = ForCudnn(dev_ctx, first, order), b = ForCudnn(dev_ctx, second, order);
  DenseTensor result = dev_ctx.Empty({dtype, dims}, order);
  Addresses at{dev_ctx.Address(a), dev_ctx.Address(b), result.raw_data()};

  const StateKey key(dtype, channels_last, g.input, g.filter, g.groups, g.pad_before, g.strides,
                     g.dilations, settings.timed, settings.workspace_limit, settings.math);
  const auto state = dev_ctx.State(
      key, [&] { return Choose<Direction>(dev_ctx, {plan, dtype, channels_last}, settings, at); });
  if (!state->chosen) {
    Throw(ErrorCode::kUnsupported, "cuDNN has no ", Direction::kName, " algorithm within ",
          settings.workspace_limit, " bytes of workspace");
  }
  // Only now, since a search overwrites the result.
  if (addend) at.result = (result = Copy(dev_ctx, *addend, dtype, order)).raw_data();

  const auto [of_first, of_second, of_result] = Direction::Roles(state->descriptors);
  const Workspace workspace(dev_ctx, state->chosen->memory);
  Check(Direction::Convolve(CudnnHandle(dev_ctx), &kOne, of_first, at.first, of_second, at.second,
                            state->descriptors.conv.get(), state->chosen->algo, workspace.data(),
                            workspace.bytes, addend ? &kOne : &kZero, of_result, at.result),
        "cuDNN's convolution");
  if (Trace* trace = dev_ctx.trace()) {
    trace->notes.push_back(StrCat(
        "cuDNN ", Direction::kName, " algorithm ", static_cast<int>(state->chosen->algo), ", ",
        workspace.bytes, " bytes of workspace", addend ? ", adding to the residual or bias" : "",
        settings.math == CUDNN_DEFAULT_MATH ? ", TF32" : ""));
  }
  return result;
}

// cuDNN can add one term before it rounds. With 16 bits that matters: a sum that is rounded first
// keeps its large error when the bias then cancels it.
template <typename Direction>
DenseTensor RunFused(const GPUContext& dev_ctx, const ConvGeometry& g, const DDim& order,
                     const DenseTensor& first, const DenseTensor& second, const DDim& dims,
                     Epilogue rest) {
  const auto is_16_bits = [&](const DenseTensor* term) {
    return term && term->dtype() == first.dtype() && SizeOf(first.dtype()) == 2;
  };
  const DenseTensor* addend = nullptr;
  DenseTensor spread;
  if (rest.residual && (dev_ctx.GetDnnAttr(extra::use_addto) || is_16_bits(rest.residual))) {
    addend = std::exchange(rest.residual, nullptr);
  } else if (is_16_bits(rest.bias)) {
    DDim strides = DDim::Filled(dims.size(), 0);
    strides[1] = 1;
    spread = RowMajor(dev_ctx, *std::exchange(rest.bias, nullptr)).View(dims, strides);
    addend = &spread;
  }
  return ApplyEpilogue(dev_ctx, Run<Direction>(dev_ctx, g, order, first, second, dims, addend),
                       rest);
}

// [pixels, channels].
DenseTensor AsMatrix(const GPUContext& dev_ctx, const DenseTensor& image) {
  const int64_t channels = image.dims()[1];
  return InOrder(dev_ctx, image, ChannelsLastOrder(image.rank()))
      .View({image.numel() / channels, channels}, {channels, 1});
}

// cuBLASLt does this in one pass, where cuDNN would leave the epilogue to a second.
DenseTensor PointwiseConv(const GPUContext& dev_ctx, const ConvGeometry& g,
                          const DenseTensor& input, const DenseTensor& filter, Epilogue epilogue) {
  DenseTensor residual;
  if (epilogue.residual) epilogue.residual = &(residual = AsMatrix(dev_ctx, *epilogue.residual));
  const DenseTensor weights =
      filter.View({g.filter[1], g.filter[0]}, {filter.strides()[1], filter.strides()[0]});
  return CublasProduct(dev_ctx, AsMatrix(dev_ctx, input), weights, epilogue)
      .View(g.output, DenseStrides(g.output, ChannelsLastOrder(input.rank())));
}

}  // namespace
}  // namespace cuda

template <>
DenseTensor ConvForward(const GPUDNNContext& dev_ctx, const ConvGeometry& g,
                        const DenseTensor& input, const DenseTensor& filter,
                        const Epilogue& epilogue) {
  const DDim order = cuda::ImageOrderLike(input);
  if (order[1] != 1 && cuda::IsPointwise(g) && !cuda::IsEmpty(epilogue) && filter.numel() > 0) {
    return cuda::PointwiseConv(dev_ctx, g, input, filter, epilogue);
  }
  return cuda::RunFused<cuda::Forward>(dev_ctx, g, order, input, filter, g.output, epilogue);
}

template <>
DenseTensor ConvInputGrad(const GPUDNNContext& dev_ctx, const ConvGeometry& g,
                          const DenseTensor& filter, const DenseTensor& out_grad) {
  return cuda::Run<cuda::InputGradient>(dev_ctx, g, cuda::ImageOrderLike(out_grad), filter,
                                        out_grad, g.input);
}

template <>
DenseTensor ConvTransposed(const GPUDNNContext& dev_ctx, const ConvGeometry& g,
                           const DenseTensor& x, const DenseTensor& filter,
                           const Epilogue& epilogue) {
  return cuda::RunFused<cuda::InputGradient>(dev_ctx, g, cuda::ImageOrderLike(x), filter, x,
                                             g.input, epilogue);
}

template <>
DenseTensor ConvFilterGrad(const GPUDNNContext& dev_ctx, const ConvGeometry& g,
                           const DenseTensor& input, const DenseTensor& out_grad) {
  return cuda::Run<cuda::FilterGradient>(dev_ctx, g, cuda::ImageOrderLike(input), input, out_grad,
                                         g.filter);
}

}  // namespace phi

PHI_REGISTER(module) {
  using namespace phi;
  const auto forward = [](Kernel* kernel) {
    phi::cuda::NameCudnn(kernel);
    kernel->Honours(extra::force_fp32_output);
  };
  RegisterConvKernels<GPUDNNContext, float, float16, bfloat16>(module, DataLayout::STRIDED,
                                                               forward);
  RegisterConvGradKernels<GPUDNNContext, float, float16, bfloat16>(module, DataLayout::STRIDED,
                                                                   phi::cuda::NameCudnn);
}
