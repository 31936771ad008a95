#include "blocks.h"
#include "impl/kernels/softmax_kernels.h"

namespace phi {
namespace {

DenseTensor MapRows(const GPUContext& dev_ctx, SoftmaxKind kind, const DenseTensor& x,
                    const DenseTensor* out_grad) {
  DenseTensor result = dev_ctx.Empty(x);
  PHI_CUDA_CHECK(cuda::LaunchSoftmax(
      dev_ctx.queue(), {kind == SoftmaxKind::kLog, x.dims()[0], x.dims()[1], dev_ctx.Address(x),
                        dev_ctx.BufferOf(out_grad).data, dev_ctx.BufferOf(result)}));
  return result;
}

}  // namespace

template <>
DenseTensor SoftmaxRows(const GPUContext& dev_ctx, SoftmaxKind kind, const DenseTensor& x) {
  return MapRows(dev_ctx, kind, x, nullptr);
}

template <>
DenseTensor SoftmaxRowsGrad(const GPUContext& dev_ctx, SoftmaxKind kind, const DenseTensor& out,
                            const DenseTensor& out_grad) {
  return MapRows(dev_ctx, kind, out, &out_grad);
}

}  // namespace phi

PD_REGISTER_KERNEL(softmax, GPU, STRIDED, phi::SoftmaxKernel, float, phi::float16, phi::bfloat16) {
  phi::cuda::NameNative(kernel);
}
PD_REGISTER_KERNEL(softmax_grad, GPU, STRIDED, phi::SoftmaxGradKernel, float, phi::float16,
                   phi::bfloat16) {
  phi::cuda::NameNative(kernel);
}
PD_REGISTER_KERNEL(log_softmax, GPU, STRIDED, phi::LogSoftmaxKernel, float, phi::float16,
                   phi::bfloat16) {
  phi::cuda::NameNative(kernel);
}
PD_REGISTER_KERNEL(log_softmax_grad, GPU, STRIDED, phi::LogSoftmaxGradKernel, float, phi::float16,
                   phi::bfloat16) {
  phi::cuda::NameNative(kernel);
}
