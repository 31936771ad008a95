// Products of float32 rows and a matrix that is packed once, for any number of rows. They need
// AVX2.
#pragma once

#include <atomic>
#include <memory>

#include "phi/infermeta/epilogue.h"
#include "phi/onednn/onednn_context.h"
#include "simd/matmul_loops.h"

namespace phi::simd {

struct PackedMatrix {
  int64_t depth, columns;
  PackedWeights weights;
  // The memory of `weights`.
  DenseTensor panels, scales = {}, zero_points = {};
  // How many bytes of weights all products had read after the last product by this matrix.
  std::shared_ptr<std::atomic<int64_t>> last_use = std::make_shared<std::atomic<int64_t>>(0);
};

// `matrix` is [depth, columns]. It takes 16 bits an element if bfloat16 or float16 holds all
// exactly.
PackedMatrix PackedFloats(const OneDNNContext& dev_ctx, const DenseTensor& matrix);

// The operands are those of weight_only_matmul, and not empty.
PackedMatrix PackedIntegers(const OneDNNContext& dev_ctx, const DenseTensor& weight,
                            const DenseTensor& scale, const DenseTensor* zero_point, int64_t depth,
                            int bits, int64_t block_size);

// `rows` is [..., depth] and not empty. The residual has the shape of the result.
DenseTensor MultiplyByPacked(const OneDNNContext& dev_ctx, const DenseTensor& rows,
                             const PackedMatrix& matrix, const Epilogue& epilogue);

}  // namespace phi::simd
