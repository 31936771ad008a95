// oneDNN's BLAS product. Unlike a primitive, it needs no set-up for each shape.
#pragma once

#include "phi/onednn/onednn_context.h"

namespace phi::inline rt::onednn {

// A batch of float32 matrices as BLAS reads them. It is a copy only if the strides are not BLAS's.
struct BlasMatrices {
  explicit BlasMatrices(const DenseTensor& x);

  DenseTensor tensor;
  bool transposed = false;
  int64_t leading;
};

// Where a row of one matrix of the batch begins.
inline float* RowOf(const DenseTensor& x, int64_t matrix, int64_t row) {
  int64_t offset = row * x.strides()[x.rank() - 2];
  for (int axis = x.rank() - 3; axis >= 0; matrix /= x.dims()[axis--]) {
    offset += matrix % x.dims()[axis] * x.strides()[axis];
  }
  return static_cast<float*>(x.raw_data()) + offset;
}

// c [m, n] = a [m, k] @ b [k, n], all row-major unless transposed.
void Sgemm(bool transpose_a, bool transpose_b, int64_t m, int64_t n, int64_t k, const float* a,
           int64_t lda, const float* b, int64_t ldb, float* c, int64_t ldc);

// The MatMul block, for float32 operands that are not empty.
DenseTensor MultiplyBySgemm(const OneDNNContext& dev_ctx, const DenseTensor& a,
                            const DenseTensor& b);

}  // namespace phi::inline rt::onednn
