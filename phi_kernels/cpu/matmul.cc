#include "impl/kernels/matmul_variants.h"
#include "phi/core/strided.h"
#include "wide.h"

namespace phi {

template <>
DenseTensor MatMul(const CPUContext& dev_ctx, const DenseTensor& a, const DenseTensor& b) {
  const DDim dims = ProductDims(a.dims(), b.dims());
  DenseTensor result = WideZeros(dev_ctx, dims);
  if (result.numel() == 0) return Narrow(dev_ctx, result, a.dtype());

  const int batch_rank = dims.size() - 2;
  const int64_t rows = dims[batch_rank], columns = dims[batch_rank + 1],
                depth = b.dims()[batch_rank];
  const DenseTensor left = Widen(dev_ctx, a), right = Widen(dev_ctx, b);
  const auto matrix_strides = [&](const DenseTensor& operand) {
    return operand.View(operand.dims().Slice(0, batch_rank), operand.strides().Slice(0, batch_rank))
        .BroadcastTo(dims.Slice(0, batch_rank))
        .strides();
  };
  ForEachOffset<3>(
      dims.Slice(0, batch_rank),
      {matrix_strides(left), matrix_strides(right), matrix_strides(result)}, [&](auto at) {
        const double *x = left.data<double>() + at[0], *y = right.data<double>() + at[1];
        double* out = result.data<double>() + at[2];
        ParallelFor(rows, depth * columns, [&](int64_t begin, int64_t end) {
          for (int64_t i = begin; i < end; ++i) {
            for (int64_t k = 0; k < depth; ++k) {
              for (int64_t j = 0; j < columns; ++j) {
                out[i * columns + j] += x[i * depth + k] * y[k * columns + j];
              }
            }
          }
        });
      });
  return Narrow(dev_ctx, result, a.dtype());
}

template <>
DenseTensor FusedMatMul(const CPUContext& dev_ctx, const DenseTensor& a, const DenseTensor& b,
                        const Epilogue& epilogue) {
  const DenseTensor wide = MatMul(dev_ctx, Widen(dev_ctx, a), b);
  const int last = wide.rank() - 1;
  const DDim matrix{product(wide.dims().Slice(0, last)), wide.dims()[last]};
  Epilogue on_matrix = epilogue;
  DenseTensor residual;
  if (epilogue.residual) {
    residual = RowMajor(dev_ctx, *epilogue.residual).Reshaped(matrix);
    on_matrix.residual = &residual;
  }
  return Narrow(dev_ctx, ApplyEpilogue(dev_ctx, wide.Reshaped(matrix), on_matrix), a.dtype())
      .Reshaped(wide.dims());
}

}  // namespace phi

PD_REGISTER_KERNEL(matmul, CPU, STRIDED, phi::MatmulKernel, float, double, int8_t, uint8_t) {
  phi::HonourPrecisionExtras(kernel);
}
PD_REGISTER_KERNEL(matmul_with_flatten, CPU, STRIDED, phi::MatmulWithFlattenKernel, float, double,
                   int8_t, uint8_t) {
  phi::HonourPrecisionExtras(kernel);
}
PD_REGISTER_KERNEL(legacy_matmul, CPU, STRIDED, phi::LegacyMatmulKernel, float, double) {
  phi::HonourPrecisionExtras(kernel);
}
PD_REGISTER_KERNEL(matmul_grad, CPU, STRIDED, phi::MatmulGradKernel, float, double) {}
PD_REGISTER_KERNEL(matmul_with_flatten_grad, CPU, STRIDED, phi::MatmulWithFlattenGradKernel, float,
                   double) {}
PD_REGISTER_KERNEL(legacy_matmul_grad, CPU, STRIDED, phi::LegacyMatmulGradKernel, float, double) {}
