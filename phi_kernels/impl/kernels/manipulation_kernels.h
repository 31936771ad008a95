// reshape, transpose and cast, for any backend that can copy.
#pragma once

#include "impl/blocks/blocks.h"
#include "phi/infermeta/shapes.h"
#include "phi/ops/cast.h"
#include "phi/ops/cast_grad.h"
#include "phi/ops/reshape.h"
#include "phi/ops/reshape_grad.h"
#include "phi/ops/transpose.h"
#include "phi/ops/transpose_grad.h"

namespace phi {

template <typename T, typename Context>
void ReshapeKernel(const Context& dev_ctx, const DenseTensor& x, const IntArray& /*shape*/,
                   DenseTensor* out) {
  *out = RowMajor(dev_ctx, x).Reshaped(out->dims());
}

template <typename T, typename Context>
void ReshapeGradKernel(const Context& dev_ctx, const DenseTensor& x, const DenseTensor& out_grad,
                       DenseTensor* x_grad) {
  *x_grad = RowMajor(dev_ctx, out_grad).Reshaped(x.dims());
}

template <typename T, typename Context>
void TransposeKernel(const Context& dev_ctx, const DenseTensor& x, const std::vector<int>& perm,
                     DenseTensor* out) {
  *out = Copy(dev_ctx, x.Permuted(ResolvePermutation(perm, x.rank())), x.dtype(),
              DDim::Axes(x.rank()));
}

template <typename T, typename Context>
void TransposeGradKernel(const Context& dev_ctx, const DenseTensor& out_grad,
                         const std::vector<int>& perm, DenseTensor* x_grad) {
  const DDim inverse = InversePermutation(ResolvePermutation(perm, out_grad.rank()));
  *x_grad =
      Copy(dev_ctx, out_grad.Permuted(inverse), out_grad.dtype(), DDim::Axes(out_grad.rank()));
}

template <typename T, typename Context>
void CastKernel(const Context& dev_ctx, const DenseTensor& x, DataType dtype, DenseTensor* out) {
  *out = Copy(dev_ctx, x, dtype, x.AxisOrder());
}

template <typename T, typename Context>
void CastGradKernel(const Context& dev_ctx, const DenseTensor& x, const DenseTensor& out_grad,
                    DenseTensor* x_grad) {
  *x_grad = Copy(dev_ctx, out_grad, x.dtype(), out_grad.AxisOrder());
}

}  // namespace phi
