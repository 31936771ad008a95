#include "impl/kernels/softmax_kernels.h"
#include "library.h"

namespace phi {
namespace {

cudnnSoftmaxAlgorithm_t AlgorithmOf(SoftmaxKind kind) {
  return kind == SoftmaxKind::kLog ? CUDNN_SOFTMAX_LOG : CUDNN_SOFTMAX_ACCURATE;
}

}  // namespace

template <>
DenseTensor SoftmaxRows(const GPUDNNContext& dev_ctx, SoftmaxKind kind, const DenseTensor& x) {
  const auto rows = cuda::Describe(cuda::PlanSoftmax(x.dims()), x.dtype());
  const DenseTensor input = cuda::ForCudnn(dev_ctx, x, {0, 1});
  DenseTensor result = dev_ctx.Empty(x);
  PHI_CUDA_CHECK(cudnnSoftmaxForward(
      cuda::CudnnHandle(dev_ctx), AlgorithmOf(kind), CUDNN_SOFTMAX_MODE_INSTANCE, &cuda::kOne,
      rows.get(), dev_ctx.Address(input), &cuda::kZero, rows.get(), result.raw_data()));
  return result;
}

template <>
DenseTensor SoftmaxRowsGrad(const GPUDNNContext& dev_ctx, SoftmaxKind kind, const DenseTensor& out,
                            const DenseTensor& out_grad) {
  const auto rows = cuda::Describe(cuda::PlanSoftmax(out.dims()), out.dtype());
  const DenseTensor y = cuda::ForCudnn(dev_ctx, out, {0, 1});
  const DenseTensor dy = cuda::ForCudnn(dev_ctx, out_grad, {0, 1});
  DenseTensor result = dev_ctx.Empty(out);
  PHI_CUDA_CHECK(cudnnSoftmaxBackward(cuda::CudnnHandle(dev_ctx), AlgorithmOf(kind),
                                      CUDNN_SOFTMAX_MODE_INSTANCE, &cuda::kOne, rows.get(),
                                      dev_ctx.Address(y), rows.get(), dev_ctx.Address(dy),
                                      &cuda::kZero, rows.get(), result.raw_data()));
  return result;
}

}  // namespace phi

PD_REGISTER_KERNEL(softmax, GPUDNN, STRIDED, phi::SoftmaxKernel, float, phi::float16,
                   phi::bfloat16) {
  phi::cuda::NameCudnn(kernel);
}
PD_REGISTER_KERNEL(softmax_grad, GPUDNN, STRIDED, phi::SoftmaxGradKernel, float, phi::float16,
                   phi::bfloat16) {
  phi::cuda::NameCudnn(kernel);
}
PD_REGISTER_KERNEL(log_softmax, GPUDNN, STRIDED, phi::LogSoftmaxKernel, float, phi::float16,
                   phi::bfloat16) {
  phi::cuda::NameCudnn(kernel);
}
PD_REGISTER_KERNEL(log_softmax_grad, GPUDNN, STRIDED, phi::LogSoftmaxGradKernel, float,
                   phi::float16, phi::bfloat16) {
  phi::cuda::NameCudnn(kernel);
}
