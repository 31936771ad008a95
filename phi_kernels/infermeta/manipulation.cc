#include "gradients.h"
#include "phi/infermeta/shapes.h"
#include "phi/ops/cast.h"
#include "phi/ops/cast_grad.h"
#include "phi/ops/reshape.h"
#include "phi/ops/reshape_grad.h"
#include "phi/ops/transpose.h"
#include "phi/ops/transpose_grad.h"

namespace phi {
namespace {

// The product of the sizes above zero, or 0 if that overflows.
int64_t PositiveProduct(const DDim& dims) {
  int64_t count = 1;
  for (int64_t size : dims) {
    if (size > 0 && __builtin_mul_overflow(count, size, &count)) return 0;
  }
  return count;
}

}  // namespace

void ReshapeInferMeta(const InferContext&, const MetaTensor& x, const IntArray& shape,
                      MetaTensor* out) {
  PHI_CHECK(shape.size() <= DDim::kMaxRank, "shape has ", shape.size(), " axes; expected at most ",
            DDim::kMaxRank);
  DDim dims(shape.begin(), shape.end());
  PHI_CHECK(std::ranges::count(dims, -1) <= 1 &&
                std::ranges::none_of(dims, [](int64_t size) { return size < -1; }),
            "shape is ", dims, "; expected sizes, and at most one -1");
  for (int axis = 0; axis < std::min(dims.size(), x.rank()) && x.numel() > 0; ++axis) {
    if (dims[axis] == 0) dims[axis] = x.dims()[axis];
  }
  const bool has_zero = std::ranges::count(dims, 0) > 0;
  const int64_t known = PositiveProduct(dims);
  bool fits = known > 0 && (!has_zero || x.numel() == 0);
  if (int64_t* open = std::ranges::find(dims, -1); open == dims.end()) {
    fits &= has_zero || known == x.numel();
  } else if (fits) {
    // Zeros on both sides cancel, so that [0, -1] flattens an empty batch.
    const int64_t total = has_zero ? PositiveProduct(x.dims()) : x.numel();
    fits = total % known == 0;
    *open = total / known;
  }
  PHI_CHECK(fits, "shape is ", shape.GetData(), "; expected one for the ", x.numel(),
            " elements of x ", x.dims());
  *out = {x.dtype(), dims};
}

void ReshapeGradInferMeta(const InferContext& ctx, const MetaTensor& x, const MetaTensor& out_grad,
                          MetaTensor* x_grad) {
  ctx.CheckOneDataType();
  PHI_CHECK(out_grad.numel() == x.numel(), "out_grad has shape ", out_grad.dims(),
            "; expected as many elements as x ", x.dims());
  InferGradient(x, x_grad);
}

void TransposeInferMeta(const InferContext&, const MetaTensor& x, const std::vector<int>& perm,
                        MetaTensor* out) {
  *out = {x.dtype(), x.dims().Permuted(ResolvePermutation(perm, x.rank()))};
}

void TransposeGradInferMeta(const InferContext&, const MetaTensor& out_grad,
                            const std::vector<int>& perm, MetaTensor* x_grad) {
  const DDim inverse = InversePermutation(ResolvePermutation(perm, out_grad.rank()));
  InferGradient({out_grad.dtype(), out_grad.dims().Permuted(inverse)}, x_grad);
}

void CastInferMeta(const InferContext&, const MetaTensor& x, DataType dtype, MetaTensor* out) {
  *out = {dtype, x.dims()};
}

void CastGradInferMeta(const InferContext& ctx, const MetaTensor& x, const MetaTensor& out_grad,
                       MetaTensor* x_grad) {
  ctx.CheckShape(out_grad, x.dims(), kResultShape);
  InferGradient(x, x_grad);
}

}  // namespace phi
