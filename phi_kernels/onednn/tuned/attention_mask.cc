// Exporters expand a padding mask to every query, and write a causal mask out as numbers. All heads
// share it, so one look at it for each call is cheap beside what it can save.
#include "onednn/tuned/attention_mask.h"

#include <cstring>

#include "phi/core/strided.h"
#include "phi/infermeta/shapes.h"
#include "simd/attention_loops.h"

namespace phi::inline rt::onednn {
namespace {

// `x` with size 1 on each axis that it only repeats.
DenseTensor WithoutRepeats(const DenseTensor& x) {
  DDim dims = x.dims();
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (x.strides()[axis] == 0) dims[axis] = 1;
  }
  return x.View(dims, x.strides());
}

DenseTensor DistinctElements(const OneDNNContext& dev_ctx, const DenseTensor& x) {
  const DenseTensor view = WithoutRepeats(x);
  return view.is_contiguous() ? view.Reshaped(view.dims()) : dev_ctx.ToRowMajor(view);
}

// The first row of each matrix of a row-major tensor, if the others equal it.
DenseTensor WithoutEqualRows(const DenseTensor& x) {
  const int axis = x.rank() - 2;
  const int64_t rows = x.dims()[axis], bytes = x.dims()[axis + 1] * SizeOf(x.dtype());
  const char* matrix = static_cast<const char*>(x.raw_data());
  for (int64_t left = product(x.dims().Slice(0, axis)); left > 0; --left, matrix += rows * bytes) {
    if (std::memcmp(matrix, matrix + bytes, (rows - 1) * bytes) != 0) return x;
  }
  return SliceAxis(x, axis, 0, 1);
}

// No data if all elements are `idle`.
template <typename T>
DenseTensor Condensed(const OneDNNContext& dev_ctx, const std::optional<DenseTensor>& given,
                      T idle) {
  if (!given || given->numel() == 0) return {};
  const DenseTensor x =
      DistinctElements(dev_ctx, WithoutEqualRows(DistinctElements(dev_ctx, *given)));
  const T* values = x.data<T>();
  return std::all_of(values, values + x.numel(), [=](T each) { return each == idle; })
             ? DenseTensor()
             : x;
}

}  // namespace

AttentionMask::AttentionMask(const OneDNNContext& dev_ctx, const Scoring& scoring)
    : terms(Condensed(dev_ctx, scoring.mask, 0.f)) {
  const DenseTensor condition = Condensed(dev_ctx, scoring.condition, true);
  if (!condition.initialized()) {
    if (terms.initialized()) terms = terms.BroadcastTo(scoring.mask->dims());
    return;
  }
  const DenseTensor given = terms.initialized() ? terms : Full(dev_ctx, {DataType::FLOAT32, {}}, 0);
  const DDim dims = *Broadcast(given.dims(), condition.dims());
  terms = dev_ctx.Empty({DataType::FLOAT32, dims});
  kept = dev_ctx.Empty({DataType::FLOAT32, dims});
  float *term = terms.data<float>(), *flag = kept.data<float>();
  const float *mask = given.data<float>(), fill = scoring.fill_value;
  const bool* keeps = condition.data<bool>();
  ForEachOffset<2>(dims, {given.BroadcastTo(dims).strides(), condition.BroadcastTo(dims).strides()},
                   [&](auto at) {
                     *flag++ = keeps[at[1]];
                     *term++ = keeps[at[1]] ? mask[at[0]] : fill + mask[at[0]];
                   });
  terms = terms.BroadcastTo(scoring.condition->dims());
  kept = kept.BroadcastTo(scoring.condition->dims());
}

DenseTensor AttentionMask::Reach(const OneDNNContext& dev_ctx) const {
  if (!terms.initialized()) return {};
  const int last = terms.rank() - 1;
  const DenseTensor rows = WithoutRepeats(terms);
  const int64_t keys = terms.dims()[last];
  if (rows.dims()[last] != keys) return {};
  DDim dims = rows.dims();
  dims[last] = 1;
  DenseTensor reach = dev_ctx.Empty({DataType::FLOAT32, dims});
  float* counts = reach.data<float>();
  bool hides = false;
  for (int64_t i = 0; i < reach.numel(); ++i) {
    const float* row = rows.data<float>() + i * keys;
    int64_t count = keys;
    while (count > 0 && row[count - 1] <= simd::kHidingMask) --count;
    counts[i] = count;
    hides |= count < keys;
  }
  return hides ? reach.BroadcastTo(terms.dims()) : DenseTensor();
}

}  // namespace phi::inline rt::onednn
