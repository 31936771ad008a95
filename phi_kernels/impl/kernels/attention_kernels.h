// The attention kernels, for any backend that has the Attend block.
#pragma once

#include <optional>

#include "impl/blocks/blocks.h"
#include "impl/blocks/view_blocks.h"
#include "phi/ops/attention.h"
#include "phi/ops/column_view.h"
#include "phi/ops/grouped_attention.h"

namespace phi {

// How products become weights, as in grouped_attention. The tensors have the shape of the scores.
struct Scoring {
  double scale;
  std::optional<DenseTensor> mask = {}, condition = {};
  double fill_value = 0;
  bool nan_as_zero = false;
};

// Fills `out`, whose rows are contiguous. Heads are one more batch axis.
template <typename Context>
void Attend(const Context& dev_ctx, const DenseTensor& q, const DenseTensor& k,
            const DenseTensor& v, const Scoring& scoring, DenseTensor out);

// A view of [..., L, H * D] as [..., H, L, D].
inline DenseTensor SplitHeads(const DenseTensor& x, int64_t heads) {
  if (heads == 0) return x;
  const int last = x.rank() - 1;
  DDim dims = x.dims(), strides = x.strides();
  dims[last] /= heads;
  strides.insert(last - 1, strides[last] * dims[last]);
  dims.insert(last - 1, heads);
  return x.View(dims, strides);
}

// A view of [..., H, L, D] as [..., H / size, size, L, D].
inline DenseTensor GroupHeads(const DenseTensor& x, int size) {
  if (size == 1) return x;
  const int heads = x.rank() - 3;
  DDim dims = x.dims(), strides = x.strides();
  dims[heads] /= size;
  dims.insert(heads + 1, size);
  strides.insert(heads, strides[heads] * size);
  return x.View(dims, strides);
}

// A view of [..., H, S, D] as [..., H, times, S, D].
inline DenseTensor RepeatHeads(const DenseTensor& x, int times) {
  if (times == 1) return x;
  DDim dims = x.dims(), strides = x.strides();
  dims.insert(x.rank() - 2, times);
  strides.insert(x.rank() - 2, 0);
  return x.View(dims, strides);
}

inline DDim ScoreDims(const DenseTensor& q, const DenseTensor& k) {
  DDim dims = q.dims();
  dims[q.rank() - 1] = k.dims()[k.rank() - 2];
  return dims;
}

template <typename T, typename Context>
void AttentionKernel(const Context& dev_ctx, const DenseTensor& q, const DenseTensor& k,
                     const DenseTensor& v, const optional<DenseTensor>& mask, double scale,
                     int num_heads, DenseTensor* out) {
  dev_ctx.template Alloc<T>(out);
  const DenseTensor queries = SplitHeads(q, num_heads);
  Scoring scoring{scale};
  if (mask) scoring.mask = mask->BroadcastTo(ScoreDims(queries, k));
  Attend(dev_ctx, queries, SplitHeads(k, num_heads), SplitHeads(v, num_heads), scoring,
         SplitHeads(*out, num_heads));
}

template <typename T, typename Context>
void GroupedAttentionKernel(const Context& dev_ctx, const DenseTensor& q, const DenseTensor& k,
                            const DenseTensor& v, const optional<DenseTensor>& mask,
                            const optional<DenseTensor>& condition, double scale, double fill_value,
                            int group_size, bool nan_as_zero, bool join_heads, DenseTensor* out) {
  dev_ctx.template Alloc<T>(out);
  const auto like_scores = [&](const DenseTensor& x) {
    return GroupHeads(x.BroadcastTo(ScoreDims(q, k)), group_size);
  };
  Scoring scoring{.scale = scale, .fill_value = fill_value, .nan_as_zero = nan_as_zero};
  if (mask) scoring.mask = like_scores(*mask);
  if (condition) scoring.condition = like_scores(*condition);
  const DenseTensor by_heads = SplitHeads(*out, join_heads ? q.dims()[q.rank() - 3] : 0);
  Attend(dev_ctx, GroupHeads(q, group_size), RepeatHeads(k, group_size), RepeatHeads(v, group_size),
         scoring, GroupHeads(by_heads, group_size));
}

template <typename T, typename Context>
void ColumnViewKernel(const Context&, const DenseTensor& x, int64_t start, int64_t stop,
                      int num_heads, DenseTensor* out) {
  *out = SplitHeads(SliceAxis(x, x.rank() - 1, start, stop - start), num_heads);
}

}  // namespace phi
