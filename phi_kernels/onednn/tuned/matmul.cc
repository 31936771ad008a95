// Chooses how a matrix product is computed, so that a new shape seldom needs a new primitive:
//
//   b is a constant matrix   our own loops, on weights that are packed once for all shapes
//   a small product          sgemm, which has no set-up
//   any other                a primitive, which is made for each shape
#include "onednn/primitives/matmul.h"

#include "impl/blocks/view_blocks.h"
#include "impl/host/simd.h"
#include "impl/kernels/matmul_variants.h"
#include "onednn/long_sums.h"
#include "onednn/primitives/bfloat16.h"
#include "onednn/primitives/epilogue.h"
#include "onednn/primitives/sgemm.h"
#include "onednn/tuned/packed_matmul.h"

namespace phi {

template <>
DenseTensor MatMul(const OneDNNContext& dev_ctx, const DenseTensor& a, const DenseTensor& b);

namespace {

// Up to this many multiplications, making a primitive would take a tenth of the time or more.
constexpr double kSmallProduct = 1 << 25;

// A product adds its terms one after another in float32, and so loses more the deeper it is.
// Beyond kDeepest, pieces of it are added in pairs.
constexpr int64_t kDeepest = 1 << 15, kDeepestPiece = 1 << 12;

DenseTensor MultiplyInHalves(const OneDNNContext& dev_ctx, const DenseTensor& a,
                             const DenseTensor& b) {
  const int last = a.rank() - 1;
  const int64_t depth = a.dims()[last], half = depth / 2;
  if (depth <= kDeepestPiece) return MatMul(dev_ctx, a, b);
  const auto part = [&](int64_t first, int64_t count) {
    return MultiplyInHalves(dev_ctx, SliceAxis(a, last, first, count),
                            SliceAxis(b, last - 1, first, count));
  };
  return Binary(dev_ctx, BinaryOp::kAdd, part(0, half), part(half, depth - half));
}

DenseTensor DeepProduct(const OneDNNContext& dev_ctx, const DenseTensor& a, const DenseTensor& b,
                        const Epilogue& epilogue) {
  DenseTensor sums = MultiplyInHalves(dev_ctx, a, b);
  for (const DenseTensor* term : {epilogue.bias, epilogue.residual}) {
    if (term) sums = Binary(dev_ctx, BinaryOp::kAdd, sums, *term);
  }
  return onednn::Activated(dev_ctx, RowMajor(dev_ctx, sums), epilogue.activation);
}

// Whether `b` is one constant matrix, perhaps with batch axes of size 1.
bool IsConstantMatrix(const DenseTensor& b) {
  return b.storage()->packed_forms() && product(b.dims().Slice(0, b.rank() - 2)) == 1;
}

DenseTensor MultiplyByConstant(const OneDNNContext& dev_ctx, const DenseTensor& a,
                               const DenseTensor& b, const Epilogue& epilogue) {
  const int rank = b.rank();
  const DenseTensor matrix =
      b.View(b.dims().Slice(rank - 2, rank), b.strides().Slice(rank - 2, rank));
  if (matrix.dims()[0] > onednn::kLongestSum) return DeepProduct(dev_ctx, a, b, epilogue);
  return simd::MultiplyByPacked(dev_ctx, a, simd::PackedFloats(dev_ctx, matrix), epilogue);
}

}  // namespace

template <>
DenseTensor FusedMatMul(const OneDNNContext& dev_ctx, const DenseTensor& a, const DenseTensor& b,
                        const Epilogue& epilogue) {
  const int64_t depth = a.dims()[a.rank() - 1];
  if (depth > kDeepest) return DeepProduct(dev_ctx, a, b, epilogue);
  if (a.dtype() == DataType::FLOAT32 && a.numel() > 0 && b.numel() > 0) {
    if (BestIsa() != Isa::kBaseline && IsConstantMatrix(b)) {
      return MultiplyByConstant(dev_ctx, a, b, epilogue);
    }
    const double work = static_cast<double>(product(ProductDims(a.dims(), b.dims()))) * depth;
    if (work <= kSmallProduct && !epilogue.bias && !epilogue.residual) {
      return onednn::Activated(dev_ctx, onednn::MultiplyBySgemm(dev_ctx, a, b),
                               epilogue.activation);
    }
  }
  return onednn::MultiplyByPrimitive(dev_ctx, a, b, epilogue);
}

template <>
DenseTensor MatMul(const OneDNNContext& dev_ctx, const DenseTensor& a, const DenseTensor& b) {
  return FusedMatMul(dev_ctx, a, b, {});
}

}  // namespace phi

PD_REGISTER_KERNEL(matmul, OneDNN, ONEDNN, phi::MatmulKernel, float, int8_t, uint8_t) {
  phi::HonourPrecisionExtras(kernel);
}
PD_REGISTER_KERNEL(matmul, OneDNN, ONEDNN, phi::MatmulKernel, phi::bfloat16) {
  phi::onednn::UseBfloat16Instructions(kernel);
}
PD_REGISTER_KERNEL(matmul_with_flatten, OneDNN, ONEDNN, phi::MatmulWithFlattenKernel, float, int8_t,
                   uint8_t) {
  phi::HonourPrecisionExtras(kernel);
}
PD_REGISTER_KERNEL(legacy_matmul, OneDNN, ONEDNN, phi::LegacyMatmulKernel, float) {
  phi::HonourPrecisionExtras(kernel);
}
PD_REGISTER_KERNEL(matmul_grad, OneDNN, ONEDNN, phi::MatmulGradKernel, float) {}
PD_REGISTER_KERNEL(matmul_with_flatten_grad, OneDNN, ONEDNN, phi::MatmulWithFlattenGradKernel,
                   float) {}
PD_REGISTER_KERNEL(legacy_matmul_grad, OneDNN, ONEDNN, phi::LegacyMatmulGradKernel, float) {}
