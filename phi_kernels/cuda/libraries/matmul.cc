#include "impl/kernels/fused_kernels.h"
#include "impl/kernels/matmul_kernels.h"
#include "library.h"

namespace phi {
namespace cuda {
namespace {

// What NVIDIA recommends for Hopper; earlier GPUs need less.
constexpr size_t kMostWorkspace = 32 << 20;
// The choice of algorithm depends on the address of the bias, and is cached without it.
constexpr uintptr_t kBiasAlignment = 256;

struct Operand {
  Operand(const GPUContext& dev_ctx, const DenseTensor& matrices, const DDim& product_dims) {
    const int batch_rank = matrices.rank() - 2;
    DDim dims = matrices.dims();
    for (int axis = 0; axis < batch_rank; ++axis) dims[axis] = product_dims[axis];
    tensor = matrices.BroadcastTo(dims);
    if (!PlanOperand(dims, tensor.strides())) {
      tensor = RowMajor(dev_ctx, matrices).BroadcastTo(dims);
    }
    if (!PlanOperand(dims, tensor.strides())) tensor = RowMajor(dev_ctx, tensor);
    plan = PlanOperand(dims, tensor.strides()).value();
    data = dev_ctx.Address(tensor);
    alignment = AlignmentOf(data, plan, SizeOf(tensor.dtype()));
    count = static_cast<int32_t>(product(dims.Slice(0, batch_rank)));
  }

  void AddTo(StateKey& key) const {
    key.Add(DDim{plan.rows, plan.columns, plan.leading, plan.batch_stride, plan.transposed,
                 alignment, count});
  }

  Owned<cublasLtMatrixLayout_t> Describe() const {
    const cudaDataType type = tensor.dtype() == DataType::FLOAT16    ? CUDA_R_16F
                              : tensor.dtype() == DataType::BFLOAT16 ? CUDA_R_16BF
                                                                     : CUDA_R_32F;
    cublasLtMatrixLayout_t made;
    PHI_CUDA_CHECK(cublasLtMatrixLayoutCreate(&made, type, plan.rows, plan.columns, plan.leading));
    Owned<cublasLtMatrixLayout_t> owned(made, cublasLtMatrixLayoutDestroy);
    PHI_CUDA_CHECK(cublasLtMatrixLayoutSetAttribute(made, CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT,
                                                    &count, sizeof count));
    PHI_CUDA_CHECK(cublasLtMatrixLayoutSetAttribute(made,
                                                    CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET,
                                                    &plan.batch_stride, sizeof plan.batch_stride));
    return owned;
  }

  DenseTensor tensor;
  OperandPlan plan;
  void* data;
  uint32_t alignment;
  int32_t count;
};

// D = A B + C, by cuBLASLt's names.
struct Operands {
  Operand a, b, c, d;
};

struct Product {
  Owned<cublasLtMatrixLayout_t> a, b, d;  // C is laid out as D is.
  cublasLtMatmulHeuristicResult_t chosen;
};

// Made for each call, as it holds the address of the bias.
Owned<cublasLtMatmulDesc_t> DescribeOperation(const Operands& operands, bool tf32,
                                              cublasLtEpilogue_t epilogue, const void* bias) {
  cublasLtMatmulDesc_t made;
  PHI_CUDA_CHECK(cublasLtMatmulDescCreate(
      &made, tf32 ? CUBLAS_COMPUTE_32F_FAST_TF32 : CUBLAS_COMPUTE_32F, CUDA_R_32F));
  Owned<cublasLtMatmulDesc_t> owned(made, cublasLtMatmulDescDestroy);
  const auto set = [&](cublasLtMatmulDescAttributes_t name, const auto& value) {
    PHI_CUDA_CHECK(cublasLtMatmulDescSetAttribute(made, name, &value, sizeof value));
  };
  set(CUBLASLT_MATMUL_DESC_TRANSA, operands.a.plan.transposed ? CUBLAS_OP_T : CUBLAS_OP_N);
  set(CUBLASLT_MATMUL_DESC_TRANSB, operands.b.plan.transposed ? CUBLAS_OP_T : CUBLAS_OP_N);
  set(CUBLASLT_MATMUL_DESC_EPILOGUE, epilogue);
  if (bias) set(CUBLASLT_MATMUL_DESC_BIAS_POINTER, bias);
  return owned;
}

Product Choose(const Operands& operands, cublasLtMatmulDesc_t operation, uint64_t workspace) {
  cublasLtMatmulPreference_t made;
  PHI_CUDA_CHECK(cublasLtMatmulPreferenceCreate(&made));
  const Owned<cublasLtMatmulPreference_t> owned(made, cublasLtMatmulPreferenceDestroy);
  const auto set = [&](cublasLtMatmulPreferenceAttributes_t name, const auto& value) {
    PHI_CUDA_CHECK(cublasLtMatmulPreferenceSetAttribute(made, name, &value, sizeof value));
  };
  set(CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, workspace);
  // Otherwise parts of a split sum may be rounded to 16 bits.
  set(CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK, uint32_t{CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE});
  // Otherwise 256 bytes are assumed.
  set(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES, operands.a.alignment);
  set(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES, operands.b.alignment);
  set(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES, operands.c.alignment);
  set(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES, operands.d.alignment);

  Product product{operands.a.Describe(), operands.b.Describe(), operands.d.Describe(), {}};
  int found = 0;
  PHI_CUDA_CHECK(cublasLtMatmulAlgoGetHeuristic(CublasHandle(), operation, product.a.get(),
                                                product.b.get(), product.d.get(), product.d.get(),
                                                made, 1, &product.chosen, &found));
  if (found == 0) Throw(ErrorCode::kUnsupported, "cuBLASLt has no algorithm for this product");
  return product;
}

// Whether cuBLASLt's own epilogue can add the bias and the residual.
bool FitsCublas(const Epilogue& epilogue, DataType dtype) {
  const DenseTensor *bias = epilogue.bias, *residual = epilogue.residual;
  return (!residual || (residual->dtype() == dtype && residual->is_contiguous())) &&
         (!bias || (bias->dtype() == dtype && bias->is_contiguous() &&
                    reinterpret_cast<uintptr_t>(bias->raw_data()) % kBiasAlignment == 0));
}

cublasLtEpilogue_t CodeOf(const Epilogue& epilogue) {
  return epilogue.bias ? CUBLASLT_EPILOGUE_BIAS : CUBLASLT_EPILOGUE_DEFAULT;
}

}  // namespace

DenseTensor CublasProduct(const GPUContext& dev_ctx, const DenseTensor& a, const DenseTensor& b,
                          const Epilogue& epilogue) {
  if (!FitsCublas(epilogue, a.dtype())) {
    return ApplyEpilogue(dev_ctx, CublasProduct(dev_ctx, a, b, {}), epilogue);
  }
  // Not even relu is left to cuBLASLt, which turns NaN into 0.
  if (epilogue.activation.kind) {
    const Epilogue terms{epilogue.bias, epilogue.residual, {}};
    return ApplyEpilogue(dev_ctx, CublasProduct(dev_ctx, a, b, terms),
                         {nullptr, nullptr, epilogue.activation});
  }
  const DDim dims = ProductDims(a.dims(), b.dims());
  RequireUnwidened(dev_ctx, a.dtype());
  CheckProductSize(dims, a.dims()[a.rank() - 1]);
  const DenseTensor result = dev_ctx.Empty({a.dtype(), dims});
  const Operands operands{{dev_ctx, b, dims},
                          {dev_ctx, a, dims},
                          {dev_ctx, epilogue.residual ? *epilogue.residual : result, dims},
                          {dev_ctx, result, dims}};
  const bool tf32 = a.dtype() == DataType::FLOAT32 && dev_ctx.GetDnnAttr(extra::allow_tf32);
  const size_t limit = std::min(WorkspaceLimit(dev_ctx), kMostWorkspace);
  const auto operation =
      DescribeOperation(operands, tf32, CodeOf(epilogue), dev_ctx.BufferOf(epilogue.bias).data);

  StateKey key(a.dtype(), tf32, limit, CodeOf(epilogue));
  for (const Operand* each : {&operands.a, &operands.b, &operands.c, &operands.d}) each->AddTo(key);
  const auto product = dev_ctx.State(key, [&] { return Choose(operands, operation.get(), limit); });

  const Workspace workspace(dev_ctx, product->chosen.workspaceSize);
  PHI_CUDA_CHECK(
      cublasLtMatmul(CublasHandle(), operation.get(), &kOne, operands.a.data, product->a.get(),
                     operands.b.data, product->b.get(), epilogue.residual ? &kOne : &kZero,
                     operands.c.data, product->d.get(), operands.d.data, product->d.get(),
                     &product->chosen.algo, workspace.data(), workspace.bytes, dev_ctx.stream()));
  if (Trace* trace = dev_ctx.trace()) {
    trace->notes.push_back(
        StrCat("cuBLASLt", IsEmpty(epilogue) ? "" : " with its epilogue", tf32 ? ", TF32" : ""));
  }
  return result;
}

}  // namespace cuda

template <>
DenseTensor MatMul(const GPUDNNContext& dev_ctx, const DenseTensor& a, const DenseTensor& b) {
  return cuda::CublasProduct(dev_ctx, a, b, {});
}

template <>
DenseTensor FusedMatMul(const GPUDNNContext& dev_ctx, const DenseTensor& a, const DenseTensor& b,
                        const Epilogue& epilogue) {
  cuda::RequireOneMatrix(a);
  return cuda::CublasProduct(dev_ctx, a, b, epilogue);
}

}  // namespace phi

PD_REGISTER_KERNEL(matmul, GPUDNN, STRIDED, phi::MatmulKernel, float, phi::float16, phi::bfloat16) {
  phi::cuda::NameCublas(kernel);
  kernel->Honours(phi::extra::force_fp32_output);
}
PD_REGISTER_KERNEL(matmul_grad, GPUDNN, STRIDED, phi::MatmulGradKernel, float, phi::float16,
                   phi::bfloat16) {
  phi::cuda::NameCublas(kernel);
}
PD_REGISTER_KERNEL(fc, GPUDNN, STRIDED, phi::FcKernel, float, phi::float16, phi::bfloat16) {
  phi::cuda::NameCublas(kernel);
  phi::HonourActivationAndPrecision(kernel);
  kernel->Honours(phi::extra::force_fp32_output);
}
