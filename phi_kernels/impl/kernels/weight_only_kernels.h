// weight_only_matmul by way of the whole matrix of floats, for host backends that have FusedMatMul.
#pragma once

#include "impl/kernels/matmul_variants.h"
#include "phi/core/threading.h"
#include "phi/ops/weight_only_matmul.h"

namespace phi {

inline void HonourActivation(Kernel* kernel) {
  kernel->Honours(extra::fuse_activation, extra::fuse_alpha, extra::fuse_beta);
}

inline Epilogue EpilogueWith(const DeviceContext& dev_ctx, const optional<DenseTensor>& bias) {
  return {bias ? &*bias : nullptr, nullptr, ResolveEpilogue(dev_ctx.extras()).activation};
}

template <typename T, typename Context>
void WeightOnlyMatmulKernel(const Context& dev_ctx, const DenseTensor& x, const DenseTensor& weight,
                            const DenseTensor& scale, const optional<DenseTensor>& zero_point,
                            const optional<DenseTensor>& bias, int bits, int64_t block_size,
                            DenseTensor* out) {
  const int64_t depth = x.dims()[x.rank() - 1], columns = weight.dims()[0];
  const int per_byte = 8 / bits;
  const auto at = [](const DenseTensor& matrix, int64_t row, int64_t column) {
    return row * matrix.strides()[0] + column * matrix.strides()[1];
  };
  DenseTensor floats = dev_ctx.Empty({x.dtype(), {columns, depth}});
  const uint8_t* const bytes = weight.data<uint8_t>();
  const T *const scales = scale.data<T>(), *const zeros =
                                               zero_point ? zero_point->data<T>() : nullptr;
  T* const to = floats.data<T>();
  ParallelFor(columns, depth, [&](int64_t begin, int64_t end) {
    for (int64_t n = begin; n < end; ++n) {
      for (int64_t k = 0; k < depth; ++k) {
        const int q = bytes[at(weight, n, k / per_byte)] >> k % per_byte * bits & ((1 << bits) - 1);
        const T zero = zeros ? zeros[at(*zero_point, n, k / block_size)] : 1 << (bits - 1);
        to[n * depth + k] = (q - zero) * scales[at(scale, n, k / block_size)];
      }
    }
  });
  *out = FusedMatMul(dev_ctx, FlattenedToMatrix(dev_ctx, x, x.rank() - 1), SwapLastAxes(floats),
                     EpilogueWith(dev_ctx, bias))
             .Reshaped(out->dims());
}

}  // namespace phi
