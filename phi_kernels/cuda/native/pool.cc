#include <limits>

#include "blocks.h"
#include "impl/kernels/pool_kernels.h"

namespace phi {
namespace {

cuda::PoolWindows WindowsOf(const PoolGeometry& g) {
  cuda::PoolWindows windows{g.is_max, g.exclusive, g.adaptive, {}};
  for (int i = 0; i < g.spatial_rank(); ++i) {
    cuda::PoolWindows::Axis& axis = windows.axes[cuda::kSpatial - g.spatial_rank() + i];
    axis.input = cuda::Divisor(g.input[i + 2]);
    axis.output = cuda::Divisor(g.output[i + 2]);
    if (g.adaptive) continue;
    axis.stride = cuda::Divisor(g.strides[i]);
    axis.kernel = g.kernel[i];
    axis.pad_before = g.pad_before[i];
    axis.pad_after = g.pad_after[i];
  }
  return windows;
}

float LowestFinite(DataType dtype) {
  if (dtype == DataType::FLOAT16) return -0x1.ffcp15f;
  return dtype == DataType::BFLOAT16 ? -0x1.fep127f : std::numeric_limits<float>::lowest();
}

// With `dtype` INT64, where each maximum lies rather than its value.
DenseTensor RunPool(const GPUContext& dev_ctx, const PoolGeometry& g, const DenseTensor& x,
                    DataType dtype) {
  const DDim order = cuda::ImageOrderLike(x);
  DenseTensor result = dev_ctx.Empty({dtype, g.output}, order);
  const cuda::PoolArgs args{
      .windows = WindowsOf(g),
      .x = cuda::ImageOf(dev_ctx, x),
      .sweep = cuda::SweepOf(g.output, order),
      .out = {result.raw_data(), cuda::ElementOf(x.dtype())},
      .winners = dtype == DataType::INT64 ? result.data<int64_t>() : nullptr,
      .lowest = LowestFinite(x.dtype()),
  };
  PHI_CUDA_CHECK(cuda::LaunchPool(dev_ctx.queue(), args));
  return result;
}

}  // namespace

template <>
DenseTensor PoolForward(const GPUContext& dev_ctx, const PoolGeometry& g, const DenseTensor& x) {
  if (x.numel() > 0) return RunPool(dev_ctx, g, x, x.dtype());
  return Full(dev_ctx, {x.dtype(), g.output}, g.is_max ? LowestFinite(x.dtype()) : 0);
}

template <>
DenseTensor PoolBackward(const GPUContext& dev_ctx, const PoolGeometry& g, const DenseTensor& x,
                         const DenseTensor& out_grad) {
  if (out_grad.numel() == 0) return Full(dev_ctx, x, 0);
  const DDim order = cuda::ImageOrderLike(x);
  const DenseTensor winners = g.is_max ? RunPool(dev_ctx, g, x, DataType::INT64) : DenseTensor();
  DenseTensor x_grad = dev_ctx.Empty(x, order);
  const cuda::PoolGradArgs args{
      .windows = WindowsOf(g),
      .out_grad = cuda::ImageOf(dev_ctx, out_grad),
      .winners = g.is_max ? cuda::ImageOf(dev_ctx, winners) : cuda::Image{},
      .sweep = cuda::SweepOf(g.input, order),
      .x_grad = dev_ctx.BufferOf(x_grad),
  };
  PHI_CUDA_CHECK(cuda::LaunchPoolGrad(dev_ctx.queue(), args));
  return x_grad;
}

}  // namespace phi

PHI_REGISTER(module) {
  using namespace phi;
  RegisterPoolKernels<GPUContext, float, float16, bfloat16>(module, DataLayout::STRIDED,
                                                            phi::cuda::NameNative);
}
