// The attention kernel, for any backend that has the Attend block.
#pragma once

#include "impl/blocks/blocks.h"
#include "phi/ops/attention.h"

namespace phi {

// Fills `out`, whose rows are contiguous. Heads are one more batch axis. `mask` may be null.
template <typename Context>
void Attend(const Context& dev_ctx, const DenseTensor& q, const DenseTensor& k,
            const DenseTensor& v, const DenseTensor* mask, double scale, DenseTensor out);

// A view of [..., L, H * D] as [..., H, L, D].
inline DenseTensor SplitHeads(const DenseTensor& x, int heads) {
  if (heads == 0) return x;
  const int last = x.rank() - 1;
  DDim dims = x.dims(), strides = x.strides();
  dims[last] /= heads;
  strides.insert(last - 1, strides[last] * dims[last]);
  dims.insert(last - 1, heads);
  return x.View(dims, strides);
}

template <typename T, typename Context>
void AttentionKernel(const Context& dev_ctx, const DenseTensor& q, const DenseTensor& k,
                     const DenseTensor& v, const optional<DenseTensor>& mask, double scale,
                     int num_heads, DenseTensor* out) {
  dev_ctx.template Alloc<T>(out);
  Attend(dev_ctx, SplitHeads(q, num_heads), SplitHeads(k, num_heads), SplitHeads(v, num_heads),
         mask.get_ptr(), scale, SplitHeads(*out, num_heads));
}

}  // namespace phi
