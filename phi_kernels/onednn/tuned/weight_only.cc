#include "impl/host/simd.h"
#include "impl/kernels/weight_only_kernels.h"
#include "onednn/tuned/packed_matmul.h"

namespace phi::simd {
namespace {

// FusedMatMul adds a deeper product in pieces.
constexpr int64_t kDeepest = 1 << 15;

template <typename T, typename Context>
void NarrowKernel(const Context& dev_ctx, const DenseTensor& x, const DenseTensor& weight,
                  const DenseTensor& scale, const optional<DenseTensor>& zero_point,
                  const optional<DenseTensor>& bias, int bits, int64_t block_size,
                  DenseTensor* out) {
  const int64_t depth = x.dims()[x.rank() - 1];
  if (BestIsa() == Isa::kBaseline || depth == 0 || depth > kDeepest || out->numel() == 0) {
    return WeightOnlyMatmulKernel<T>(dev_ctx, x, weight, scale, zero_point, bias, bits, block_size,
                                     out);
  }
  const PackedMatrix matrix =
      PackedIntegers(dev_ctx, weight, scale, zero_point ? &*zero_point : nullptr, depth, bits,
                     std::min(block_size, depth));
  *out = MultiplyByPacked(dev_ctx, x, matrix, EpilogueWith(dev_ctx, bias));
}

}  // namespace
}  // namespace phi::simd

PD_REGISTER_KERNEL(weight_only_matmul, OneDNN, ONEDNN, phi::simd::NarrowKernel, float) {
  phi::HonourActivation(kernel);
}
