#include <cstring>

#include "blocks.h"
#include "impl/kernels/manipulation_kernels.h"

namespace phi {

template <>
DenseTensor Copy(const GPUContext& dev_ctx, const DenseTensor& x, DataType dtype,
                 const DDim& order) {
  DenseTensor copy = dev_ctx.Empty({dtype, x.dims()}, order);
  cuda::CopyInOrder(dev_ctx, x, copy, order);
  return copy;
}

void cuda::CopyInOrder(const GPUContext& dev_ctx, const DenseTensor& x, const DenseTensor& copy,
                       const DDim& order) {
  if (x.numel() == 0) return;
  const size_t item = SizeOf(x.dtype());
  if (copy.dtype() == x.dtype() && x.IsDenseIn(order)) {
    PHI_CUDA_CHECK(cudaMemcpyAsync(dev_ctx.Address(copy), dev_ctx.Address(x), x.numel() * item,
                                   cudaMemcpyDeviceToDevice, dev_ctx.stream()));
    return;
  }
  const auto walk = cuda::MakeWalk<2>(
      x.dims().Permuted(order), {x.strides().Permuted(order), copy.strides().Permuted(order)});
  PHI_CUDA_CHECK(cuda::LaunchCopy(dev_ctx.queue(), {dev_ctx.BufferOf(x), dev_ctx.BufferOf(copy),
                                                    static_cast<int>(item), walk}));
}

DenseTensor cuda::FullOfBits(const GPUContext& dev_ctx, const MetaTensor& meta, uint64_t bits) {
  DenseTensor full = dev_ctx.Empty(meta);
  PHI_CUDA_CHECK(
      LaunchFill(dev_ctx.queue(), full.raw_data(), full.numel(), SizeOf(meta.dtype()), bits));
  return full;
}

template <>
DenseTensor Full(const GPUContext& dev_ctx, const MetaTensor& meta, double value) {
  uint64_t bits = 0;
  VisitDataType(meta.dtype(), [&]<typename T>(DataTypeTraits<T>) {
    const auto element = static_cast<T>(value);
    std::memcpy(&bits, &element, sizeof element);
  });
  return cuda::FullOfBits(dev_ctx, meta, bits);
}

}  // namespace phi

PD_REGISTER_KERNEL(reshape, GPU, STRIDED, phi::ReshapeKernel, bool, uint8_t, int8_t, int16_t,
                   int32_t, int64_t, phi::float16, phi::bfloat16, float, double) {
  phi::cuda::NameNative(kernel);
}
PD_REGISTER_KERNEL(reshape_grad, GPU, STRIDED, phi::ReshapeGradKernel, bool, uint8_t, int8_t,
                   int16_t, int32_t, int64_t, phi::float16, phi::bfloat16, float, double) {
  phi::cuda::NameNative(kernel);
}
PD_REGISTER_KERNEL(transpose, GPU, STRIDED, phi::TransposeKernel, bool, uint8_t, int8_t, int16_t,
                   int32_t, int64_t, phi::float16, phi::bfloat16, float, double) {
  phi::cuda::NameNative(kernel);
}
PD_REGISTER_KERNEL(transpose_grad, GPU, STRIDED, phi::TransposeGradKernel, bool, uint8_t, int8_t,
                   int16_t, int32_t, int64_t, phi::float16, phi::bfloat16, float, double) {
  phi::cuda::NameNative(kernel);
}
PD_REGISTER_KERNEL(cast, GPU, STRIDED, phi::CastKernel, bool, uint8_t, int8_t, int16_t, int32_t,
                   int64_t, phi::float16, phi::bfloat16, float, double) {
  phi::cuda::NameNative(kernel);
}
PD_REGISTER_KERNEL(cast_grad, GPU, STRIDED, phi::CastGradKernel, bool, uint8_t, int8_t, int16_t,
                   int32_t, int64_t, phi::float16, phi::bfloat16, float, double) {
  phi::cuda::NameNative(kernel);
}
