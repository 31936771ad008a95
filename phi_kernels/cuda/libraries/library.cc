#include "library.h"

#include "cuda/per_thread.h"
#include "phi/ops/extras.h"

namespace phi::cuda {
namespace {

constexpr uintptr_t kCudnnAlignment = 16;

std::string WhyNotLibrary(const Call& call) {
  return call.options.extras.Get(extra::use_cudnn) ? "" : "use_cudnn=False";
}

}  // namespace

void Check(cudnnStatus_t status, const char* call) {
  if (status == CUDNN_STATUS_SUCCESS) return;
  ErrorCode code = ErrorCode::kInternal;
  const int category = CUDNN_STATUS_CATEGORY(status);
  if (category == CUDNN_STATUS_NOT_SUPPORTED || category == CUDNN_STATUS_BAD_PARAM) {
    code = ErrorCode::kUnsupported;
  }
  if (status == CUDNN_STATUS_INTERNAL_ERROR_HOST_ALLOCATION_FAILED ||
      status == CUDNN_STATUS_INTERNAL_ERROR_DEVICE_ALLOCATION_FAILED) {
    code = ErrorCode::kOutOfMemory;
  }
  Throw(code, Callee(call), " gave ", cudnnGetErrorString(status));
}

void Check(cublasStatus_t status, const char* call) {
  if (status == CUBLAS_STATUS_SUCCESS) return;
  ErrorCode code = ErrorCode::kInternal;
  if (status == CUBLAS_STATUS_NOT_SUPPORTED || status == CUBLAS_STATUS_INVALID_VALUE) {
    code = ErrorCode::kUnsupported;
  }
  if (status == CUBLAS_STATUS_ALLOC_FAILED) code = ErrorCode::kOutOfMemory;
  Throw(code, Callee(call), " gave ", cublasLtGetStatusName(status));
}

void NameCudnn(Kernel* kernel) {
  kernel->SetName("cudnn");
  kernel->SetWhyNot(WhyNotLibrary);
}

void NameCublas(Kernel* kernel) {
  kernel->SetName("cublaslt");
  kernel->SetWhyNot(WhyNotLibrary);
}

cudnnHandle_t CudnnHandle(const GPUContext& dev_ctx) {
  const cudaStream_t stream = dev_ctx.stream();
  const cudnnHandle_t handle = PerThread([] {
    cudnnHandle_t made;
    PHI_CUDA_CHECK(cudnnCreate(&made));
    return made;
  });
  PHI_CUDA_CHECK(cudnnSetStream(handle, stream));
  return handle;
}

cublasLtHandle_t CublasHandle() {
  return PerThread([] {
    cublasLtHandle_t made;
    PHI_CUDA_CHECK(cublasLtCreate(&made));
    return made;
  });
}

cudnnDataType_t CudnnType(DataType dtype) {
  if (dtype == DataType::FLOAT16) return CUDNN_DATA_HALF;
  return dtype == DataType::BFLOAT16 ? CUDNN_DATA_BFLOAT16 : CUDNN_DATA_FLOAT;
}

Owned<cudnnTensorDescriptor_t> Describe(const TensorPlan& plan, DataType dtype) {
  cudnnTensorDescriptor_t made;
  PHI_CUDA_CHECK(cudnnCreateTensorDescriptor(&made));
  Owned<cudnnTensorDescriptor_t> owned(made, cudnnDestroyTensorDescriptor);
  PHI_CUDA_CHECK(cudnnSetTensorNdDescriptor(made, CudnnType(dtype), plan.dims.size(),
                                            plan.dims.data(), plan.strides.data()));
  return owned;
}

DenseTensor ForCudnn(const GPUContext& dev_ctx, const DenseTensor& x, const DDim& order) {
  const bool aligned = reinterpret_cast<uintptr_t>(x.raw_data()) % kCudnnAlignment == 0;
  return aligned ? InOrder(dev_ctx, x, order) : Copy(dev_ctx, x, x.dtype(), order);
}

void RequireUnwidened(const GPUContext& dev_ctx, DataType operands) {
  if (operands != DataType::FLOAT32 && dev_ctx.GetDnnAttr(extra::force_fp32_output)) {
    Throw(ErrorCode::kUnsupported, "does not implement force_fp32_output for ", operands);
  }
}

size_t WorkspaceLimit(const GPUContext& dev_ctx) {
  return static_cast<size_t>(std::max(dev_ctx.GetDnnAttr(extra::workspace_size_MB), 0)) << 20;
}

}  // namespace phi::cuda
