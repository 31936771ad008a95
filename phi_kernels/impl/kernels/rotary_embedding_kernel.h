// rotary_embedding, for the host backends.
#pragma once

#include "impl/blocks/blocks.h"
#include "phi/core/strided.h"
#include "phi/ops/rotary_embedding.h"

namespace phi {

template <typename T, typename Context>
void RotaryEmbeddingKernel(const Context& dev_ctx, const DenseTensor& x, const DenseTensor& cos,
                           const DenseTensor& sin, DenseTensor* out) {
  T* to = dev_ctx.template Alloc<T>(out);
  const int last = x.rank() - 1;
  const auto with_whole_rows = [&](const DenseTensor& given) {
    const DenseTensor view = given.BroadcastTo(x.dims());
    return view.strides()[last] == 1 ? view : dev_ctx.ToRowMajor(view);
  };
  const DenseTensor a = with_whole_rows(x), b = with_whole_rows(cos), c = with_whole_rows(sin);
  const int64_t half = x.dims()[last] / 2;
  const auto rotate_row = [&](auto at) {
    const T *row = a.data<T>() + at[0], *cosines = b.data<T>() + at[1];
    const T* sines = c.data<T>() + at[2];
    for (int64_t i = 0; i < half; ++i) *to++ = row[i] * cosines[i] - row[i + half] * sines[i];
    for (int64_t i = half; i < 2 * half; ++i) {
      *to++ = row[i] * cosines[i] + row[i - half] * sines[i];
    }
  };
  ForEachOffset<3>(x.dims().Slice(0, last), {a.strides(), b.strides(), c.strides()}, rotate_row);
}

}  // namespace phi
