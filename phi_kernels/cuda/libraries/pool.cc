#include "impl/kernels/pool_kernels.h"
#include "library.h"

namespace phi {
namespace {

struct Pooling {
  Pooling(const PoolGeometry& g, const DenseTensor& x) : order(cuda::ImageOrderLike(x)) {
    if (x.dtype() == DataType::BFLOAT16) {
      Throw(ErrorCode::kUnsupported, "cuDNN is not known to pool bfloat16");
    }
    const cuda::PoolPlan plan = cuda::PlanPool(g, order[1] != 1);
    input = cuda::Describe(plan.input, x.dtype());
    output = cuda::Describe(plan.output, x.dtype());
    cudnnPoolingDescriptor_t made;
    PHI_CUDA_CHECK(cudnnCreatePoolingDescriptor(&made));
    windows = {made, cudnnDestroyPoolingDescriptor};
    const cudnnPoolingMode_t average = g.exclusive ? CUDNN_POOLING_AVERAGE_COUNT_EXCLUDE_PADDING
                                                   : CUDNN_POOLING_AVERAGE_COUNT_INCLUDE_PADDING;
    PHI_CUDA_CHECK(cudnnSetPoolingNdDescriptor(made, average, CUDNN_PROPAGATE_NAN,
                                               plan.window.size(), plan.window.data(),
                                               plan.pads.data(), plan.strides.data()));
  }

  DDim order;
  cuda::Owned<cudnnTensorDescriptor_t> input, output;
  cuda::Owned<cudnnPoolingDescriptor_t> windows;
};

}  // namespace

template <>
DenseTensor PoolForward(const GPUDNNContext& dev_ctx, const PoolGeometry& g, const DenseTensor& x) {
  const Pooling pooling(g, x);
  const DenseTensor input = cuda::ForCudnn(dev_ctx, x, pooling.order);
  DenseTensor result = dev_ctx.Empty({x.dtype(), g.output}, pooling.order);
  PHI_CUDA_CHECK(cudnnPoolingForward(cuda::CudnnHandle(dev_ctx), pooling.windows.get(), &cuda::kOne,
                                     pooling.input.get(), dev_ctx.Address(input), &cuda::kZero,
                                     pooling.output.get(), result.raw_data()));
  return result;
}

template <>
DenseTensor PoolBackward(const GPUDNNContext& dev_ctx, const PoolGeometry& g, const DenseTensor& x,
                         const DenseTensor& out_grad) {
  const Pooling pooling(g, x);
  const DenseTensor dy = cuda::ForCudnn(dev_ctx, out_grad, pooling.order);
  DenseTensor dx = dev_ctx.Empty(x, pooling.order);
  // An average's gradient reads neither x nor y, so dx and dy stand in for them.
  const cudnnTensorDescriptor_t input = pooling.input.get(), output = pooling.output.get();
  PHI_CUDA_CHECK(cudnnPoolingBackward(
      cuda::CudnnHandle(dev_ctx), pooling.windows.get(), &cuda::kOne, output, dev_ctx.Address(dy),
      output, dy.raw_data(), input, dx.raw_data(), &cuda::kZero, input, dx.raw_data()));
  return dx;
}

}  // namespace phi

PHI_REGISTER(module) {
  using namespace phi;
  RegisterPoolKernels<GPUDNNContext, float, float16, bfloat16>(module, DataLayout::STRIDED,
                                                               phi::cuda::NameCudnn);
}
