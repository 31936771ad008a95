#include "blocks.h"
#include "impl/kernels/elementwise_kernels.h"
#include "phi/infermeta/shapes.h"

namespace phi {
namespace {

// The result has the axis order of an operand that is not broadcast.
DenseTensor Zip(const GPUContext& dev_ctx, cuda::Pointwise op, const DenseTensor& x,
                const DenseTensor& y) {
  const DDim dims = *Broadcast(x.dims(), y.dims());
  const DDim order = x.dims() == dims   ? x.AxisOrder()
                     : y.dims() == dims ? y.AxisOrder()
                                        : DDim::Axes(dims.size());
  DenseTensor out = dev_ctx.Empty({x.dtype(), dims}, order);
  const auto walk =
      cuda::MakeWalk<2>(dims.Permuted(order), {x.BroadcastTo(dims).strides().Permuted(order),
                                               y.BroadcastTo(dims).strides().Permuted(order)});
  PHI_CUDA_CHECK(cuda::LaunchPointwise(
      dev_ctx.queue(), {op, dev_ctx.Address(x), dev_ctx.Address(y), dev_ctx.BufferOf(out), walk}));
  return out;
}

}  // namespace

template <>
DenseTensor Binary(const GPUContext& dev_ctx, BinaryOp op, const DenseTensor& x,
                   const DenseTensor& y) {
  switch (op) {
    case BinaryOp::kAdd:
      return Zip(dev_ctx, cuda::Pointwise::kAdd, x, y);
    case BinaryOp::kSubtract:
      return Zip(dev_ctx, cuda::Pointwise::kSubtract, x, y);
    case BinaryOp::kMultiply:
      return Zip(dev_ctx, cuda::Pointwise::kMultiply, x, y);
    case BinaryOp::kDivide:
      break;
  }
  return Zip(dev_ctx, cuda::Pointwise::kDivide, x, y);
}

template <>
DenseTensor Relu(const GPUContext& dev_ctx, const DenseTensor& x) {
  return Zip(dev_ctx, cuda::Pointwise::kRelu, x, x);
}

template <>
DenseTensor ReluGrad(const GPUContext& dev_ctx, const DenseTensor& out,
                     const DenseTensor& out_grad) {
  return Zip(dev_ctx, cuda::Pointwise::kReluGrad, out, out_grad);
}

template <>
DenseTensor ApplyEpilogue(const GPUContext& dev_ctx, DenseTensor result, const Epilogue& epilogue) {
  if (cuda::IsEmpty(epilogue) || result.numel() == 0) return result;
  const cuda::PreparedFusion prepared(dev_ctx, epilogue, result.dtype(), result.AxisOrder());
  PHI_CUDA_CHECK(cuda::LaunchFusion(
      dev_ctx.queue(),
      {dev_ctx.BufferOf(result), result.numel(), cuda::ChannelsOf(result), prepared.fusion()}));
  return result;
}

}  // namespace phi

PD_REGISTER_KERNEL(add, GPU, STRIDED, phi::AddKernel, float, phi::float16, phi::bfloat16) {
  phi::cuda::NameNative(kernel);
}
PD_REGISTER_KERNEL(add_grad, GPU, STRIDED, phi::AddGradKernel, float, phi::float16, phi::bfloat16) {
  phi::cuda::NameNative(kernel);
}
PD_REGISTER_KERNEL(subtract, GPU, STRIDED, phi::SubtractKernel, float, phi::float16,
                   phi::bfloat16) {
  phi::cuda::NameNative(kernel);
}
PD_REGISTER_KERNEL(subtract_grad, GPU, STRIDED, phi::SubtractGradKernel, float, phi::float16,
                   phi::bfloat16) {
  phi::cuda::NameNative(kernel);
}
PD_REGISTER_KERNEL(multiply, GPU, STRIDED, phi::MultiplyKernel, float, phi::float16,
                   phi::bfloat16) {
  phi::cuda::NameNative(kernel);
}
PD_REGISTER_KERNEL(multiply_grad, GPU, STRIDED, phi::MultiplyGradKernel, float, phi::float16,
                   phi::bfloat16) {
  phi::cuda::NameNative(kernel);
}
PD_REGISTER_KERNEL(divide, GPU, STRIDED, phi::DivideKernel, float, phi::float16, phi::bfloat16) {
  phi::cuda::NameNative(kernel);
}
PD_REGISTER_KERNEL(divide_grad, GPU, STRIDED, phi::DivideGradKernel, float, phi::float16,
                   phi::bfloat16) {
  phi::cuda::NameNative(kernel);
}
PD_REGISTER_KERNEL(relu, GPU, STRIDED, phi::ReluKernel, float, phi::float16, phi::bfloat16) {
  phi::cuda::NameNative(kernel);
}
PD_REGISTER_KERNEL(relu_grad, GPU, STRIDED, phi::ReluGradKernel, float, phi::float16,
                   phi::bfloat16) {
  phi::cuda::NameNative(kernel);
}
