// What the kernels that call cuDNN and cuBLASLt share.
#pragma once

#include <cublasLt.h>
#include <cudnn.h>

#include <memory>
#include <type_traits>

#include "cuda/native/blocks.h"
#include "plans.h"

namespace phi {

// The steps that stay native.
template <>
inline DenseTensor Copy(const GPUDNNContext& dev_ctx, const DenseTensor& x, DataType dtype,
                        const DDim& order) {
  return Copy<GPUContext>(dev_ctx, x, dtype, order);
}
template <>
inline DenseTensor Full(const GPUDNNContext& dev_ctx, const MetaTensor& meta, double value) {
  return Full<GPUContext>(dev_ctx, meta, value);
}
template <>
inline DenseTensor SumTo(const GPUDNNContext& dev_ctx, const DenseTensor& x, const DDim& dims) {
  return SumTo<GPUContext>(dev_ctx, x, dims);
}
template <>
inline DenseTensor Binary(const GPUDNNContext& dev_ctx, BinaryOp op, const DenseTensor& x,
                          const DenseTensor& y) {
  return Binary<GPUContext>(dev_ctx, op, x, y);
}
template <>
inline DenseTensor Relu(const GPUDNNContext& dev_ctx, const DenseTensor& x) {
  return Relu<GPUContext>(dev_ctx, x);
}
template <>
inline DenseTensor ReluGrad(const GPUDNNContext& dev_ctx, const DenseTensor& out,
                            const DenseTensor& out_grad) {
  return ReluGrad<GPUContext>(dev_ctx, out, out_grad);
}
template <>
inline DenseTensor ApplyEpilogue(const GPUDNNContext& dev_ctx, DenseTensor result,
                                 const Epilogue& epilogue) {
  return ApplyEpilogue<GPUContext>(dev_ctx, std::move(result), epilogue);
}

namespace cuda {

// Both libraries read scaling factors as float for float32, float16 and bfloat16 alike.
inline constexpr float kOne = 1, kZero = 0;

// "Not supported" declines the call, which then goes to a native kernel. So does "bad parameter":
// the call has passed our own checks, and the libraries also say that of layouts that they lack.
void Check(cudnnStatus_t status, const char* call);
void Check(cublasStatus_t status, const char* call);

// These name a kernel, and make it stand back for use_cudnn=False.
void NameCudnn(Kernel* kernel);
void NameCublas(Kernel* kernel);

// The calling thread's. cuDNN's is set to its stream.
cudnnHandle_t CudnnHandle(const GPUContext& dev_ctx);
cublasLtHandle_t CublasHandle();

// Owns a descriptor. Destroying one only frees host memory, and cannot fail.
template <typename Handle>
using Owned = std::shared_ptr<std::remove_pointer_t<Handle>>;

cudnnDataType_t CudnnType(DataType dtype);
Owned<cudnnTensorDescriptor_t> Describe(const TensorPlan& plan, DataType dtype);

// `x` without gaps in this order, at an address that cuDNN's vector loads can use.
DenseTensor ForCudnn(const GPUContext& dev_ctx, const DenseTensor& x, const DDim& order);

// Declines a call that wants float32 from 16-bit operands.
void RequireUnwidened(const GPUContext& dev_ctx, DataType operands);
size_t WorkspaceLimit(const GPUContext& dev_ctx);

struct Workspace {
  Workspace(const GPUContext& dev_ctx, size_t size)
      : bytes(size), storage(size ? dev_ctx.allocator().Allocate(size) : nullptr) {}
  void* data() const { return storage ? storage->data() : nullptr; }

  size_t bytes;
  std::shared_ptr<Storage> storage;
};

// activation(a b + bias + residual), row-major. An epilogue needs plain matrices, with the bias
// along a row.
DenseTensor CublasProduct(const GPUContext& dev_ctx, const DenseTensor& a, const DenseTensor& b,
                          const Epilogue& epilogue);

}  // namespace cuda
}  // namespace phi
