#include "blocks.h"
#include "impl/kernels/fused_kernels.h"
#include "impl/kernels/matmul_kernels.h"

namespace phi {
namespace {

cuda::Matrix MatrixOf(void* data, const DDim& strides) {
  cuda::Matrix matrix{data, {}, {}, strides[strides.size() - 1] == 1};
  matrix.rows.sample_stride = strides[strides.size() - 2];
  matrix.columns.sample_stride = strides[strides.size() - 1];
  return matrix;
}

cuda::GemmArgs ProductOf(const GPUContext& dev_ctx, const DenseTensor& a, const DenseTensor& b) {
  const DDim dims = ProductDims(a.dims(), b.dims()), strides = RowMajorStrides(dims);
  const int batch_rank = dims.size() - 2;
  const DDim batch = dims.Slice(0, batch_rank);
  cuda::GemmArgs args{};
  args.type = cuda::ElementOf(a.dtype());
  args.rows = dims[batch_rank];
  args.columns = dims[batch_rank + 1];
  args.depth = b.dims()[batch_rank];
  args.a = MatrixOf(dev_ctx.Address(a), a.strides());
  args.b = MatrixOf(dev_ctx.Address(b), b.strides());
  args.c = MatrixOf(nullptr, strides);
  args.batch = cuda::MakeWalk<3>(
      batch, {a.BroadcastTo(dims).strides(), b.BroadcastTo(dims).strides(), strides});
  return args;
}

MetaTensor ResultOf(const GPUContext& dev_ctx, const DenseTensor& a, const DenseTensor& b) {
  return {cuda::ProductType(dev_ctx, a.dtype()), ProductDims(a.dims(), b.dims())};
}

}  // namespace

DenseTensor cuda::RunGemm(const GPUContext& dev_ctx, GemmArgs args, const MetaTensor& result) {
  args.splits = GemmSplits(dev_ctx.queue(), args);
  args.split_stride = result.numel();
  const DataType dtype = args.splits > 1 ? DataType::FLOAT32 : result.dtype();
  const DenseTensor parts = dev_ctx.Empty({dtype, {args.splits, result.numel()}});
  args.c.data = parts.raw_data();
  args.c_type = ElementOf(dtype);
  PHI_CUDA_CHECK(LaunchGemm(dev_ctx.queue(), args));
  return SumSplits(dev_ctx, parts, result);
}

template <>
DenseTensor MatMul(const GPUContext& dev_ctx, const DenseTensor& a, const DenseTensor& b) {
  return cuda::RunGemm(dev_ctx, ProductOf(dev_ctx, a, b), ResultOf(dev_ctx, a, b));
}

template <>
DenseTensor FusedMatMul(const GPUContext& dev_ctx, const DenseTensor& a, const DenseTensor& b,
                        const Epilogue& epilogue) {
  cuda::RequireOneMatrix(a);
  DenseTensor result = dev_ctx.Empty(ResultOf(dev_ctx, a, b));
  const cuda::PreparedFusion prepared(dev_ctx, epilogue, result.dtype(), {0, 1});
  cuda::GemmArgs args = ProductOf(dev_ctx, a, b);
  args.c.data = result.raw_data();
  args.c_type = cuda::ElementOf(result.dtype());
  args.fusion = prepared.fusion();
  PHI_CUDA_CHECK(cuda::LaunchGemm(dev_ctx.queue(), args));
  return result;
}

}  // namespace phi

PD_REGISTER_KERNEL(matmul, GPU, STRIDED, phi::MatmulKernel, float, phi::float16, phi::bfloat16) {
  phi::cuda::NameNative(kernel);
  kernel->Honours(phi::extra::force_fp32_output);
}
PD_REGISTER_KERNEL(matmul_grad, GPU, STRIDED, phi::MatmulGradKernel, float, phi::float16,
                   phi::bfloat16) {
  phi::cuda::NameNative(kernel);
}
PD_REGISTER_KERNEL(fc, GPU, STRIDED, phi::FcKernel, float, phi::float16, phi::bfloat16) {
  phi::cuda::NameNative(kernel);
  phi::HonourActivationAndPrecision(kernel);
  kernel->Honours(phi::extra::force_fp32_output);
}
