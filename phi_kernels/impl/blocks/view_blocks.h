// The building blocks of the data-movement kernels. Unlike those of blocks.h, they write into a
// view that the kernel supplies, with any strides. host_view_blocks.h defines them for the host.
#pragma once

#include "phi/core/attribute.h"

namespace phi {

// `target` has the shape and dtype of `source`, and overlaps neither it nor itself.
template <typename Context>
void Paste(const Context& dev_ctx, const DenseTensor& source, DenseTensor target);

// InferMeta has checked that the dtype can hold `value`.
template <typename Context>
void Fill(const Context& dev_ctx, const Scalar& value, DenseTensor target);

// Adds floats of one shape. Where `target` has a stride of 0, all of that axis is added.
template <typename Context>
void Accumulate(const Context& dev_ctx, const DenseTensor& source, DenseTensor target);

// A view of `count` elements of one axis, from `start`, `step` apart.
inline DenseTensor SliceAxis(const DenseTensor& x, int axis, int64_t start, int64_t count,
                             int64_t step = 1) {
  DDim dims = x.dims(), strides = x.strides();
  dims[axis] = count;
  char* data = static_cast<char*>(x.raw_data());
  if (count > 0 && x.numel() > 0) data += start * strides[axis] * int64_t(SizeOf(x.dtype()));
  if (count > 1) strides[axis] *= step;
  return DenseTensor({x.dtype(), dims}, x.storage(), data, strides);
}

}  // namespace phi
