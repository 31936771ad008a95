// softmax(q k^T * scale + mask) v. A query's row of scores depends on no other query, so each block
// of queries goes through both products while its scores are in the cache, and the whole matrix of
// scores never exists. The rows are divided by their sums last, when they are as narrow as v.
#include <cmath>

#include "impl/host/simd.h"
#include "impl/kernels/attention_kernels.h"
#include "impl/kernels/rotary_embedding_kernel.h"
#include "onednn/backend.h"
#include "onednn/primitives/sgemm.h"
#include "onednn/tuned/attention_mask.h"
#include "simd/attention_loops.h"
#include "simd/softmax_loops.h"

namespace phi {
namespace {

using onednn::AttentionMask, onednn::BlasMatrices, onednn::RowOf;

constexpr int64_t kQueriesPerBlock = 128;
// A product adds its terms one after another in float32, so it gets no more keys at a time.
constexpr int64_t kKeysPerProduct = 4096;

void ExpAndSumPlainly(float* row, int64_t count, int64_t length, float* sums) {
  for (int64_t r = 0; r < count; ++r, row += length) {
    // It may miss a NaN, which then spoils the sum.
    const float largest = *std::max_element(row, row + length);
    double sum = 0;
    for (int64_t i = 0; i < length; ++i) sum += row[i] = std::exp(row[i] - largest);
    sums[r] = sum;
  }
}

// Turns rows of scores into weights, and gives each row's sum, by which it must still be divided.
void ExpAndSum(float* scores, int64_t count, int64_t length, float* sums) {
  if (BestIsa() == Isa::kBaseline) return ExpAndSumPlainly(scores, count, length, sums);
  const simd::SoftmaxLoops& loops = *simd::BestLoops().softmax;
  if (length >= simd::kMinColumns) {
    float largest[kQueriesPerBlock];
    loops.exp_and_sum(scores, scores, count, length, largest, sums);
  } else {
    loops.rows(scores, scores, count, length, false);
    std::fill_n(sums, count, 1.f);
  }
}

// rows = weights [count, keys] @ one matrix of `values`.
void MixValues(const float* weights, int64_t count, int64_t keys, const BlasMatrices& values,
               int64_t matrix, float* rows, int64_t row_step) {
  const int64_t width = values.tensor.dims()[values.tensor.rank() - 1];
  std::vector<double> sums(keys > kKeysPerProduct ? count * width : 0);
  for (int64_t key = 0; key < keys; key += kKeysPerProduct) {
    onednn::Sgemm(false, values.transposed, count, width, std::min(kKeysPerProduct, keys - key),
                  weights + key, keys, RowOf(values.tensor, matrix, key), values.leading, rows,
                  row_step);
    for (int64_t i = 0; !sums.empty() && i < count; ++i) {
      float* row = rows + i * row_step;
      for (int64_t j = 0; j < width; ++j) row[j] = sums[i * width + j] += row[j];
    }
  }
}

// Our own loops add up a float32 sum for every few dozen keys.
bool SuitsOwnLoops(const simd::Attention& sizes) {
  constexpr int64_t kMostKeys = 1 << 15;
  return BestIsa() != Isa::kBaseline && sizes.depth > 0 && sizes.keys > 0 &&
         sizes.keys <= kMostKeys;
}

simd::Matrix MatrixOf(const DenseTensor& x, int64_t head) {
  if (!x.initialized()) return {};
  return {RowOf(x, head, 0), x.strides()[x.rank() - 2], x.strides()[x.rank() - 1]};
}

DenseTensor WithWholeRows(const OneDNNContext& dev_ctx, const DenseTensor& x) {
  return x.strides()[x.rank() - 1] == 1 ? x : dev_ctx.ToRowMajor(x);
}

void AttendWithOwnLoops(const OneDNNContext& dev_ctx, const simd::Attention& sizes,
                        const DenseTensor& q, const DenseTensor& k, const DenseTensor& v,
                        const AttentionMask& mask, const DenseTensor& out) {
  constexpr int64_t kFewestForBlocks = 6;
  const simd::AttentionLoops& loops = *simd::BestLoops().attention;
  const bool by_rows = sizes.queries < kFewestForBlocks;
  const DenseTensor reach = by_rows ? DenseTensor() : mask.Reach(dev_ctx);
  // A task is one vector of the queries of one head.
  const int64_t lanes = simd::BestLoops().lanes, vectors = (sizes.queries - 1) / lanes + 1;
  const int64_t tasks = out.numel() / (sizes.queries * sizes.width) * vectors;
  const int64_t shares = std::min<int64_t>(tasks, NumThreads());
  const int64_t room = by_rows ? (sizes.keys / lanes + 2) * lanes : loops.scratch_size(sizes);
  DenseTensor scratch = dev_ctx.Empty({q.dtype(), {shares, room}});
  const auto some_shares = [&](int64_t begin, int64_t end) {
    const int64_t first = tasks * begin / shares, last = tasks * end / shares;
    float* const own = scratch.data<float>() + begin * room;
    simd::Head previous = {};
    for (int64_t i = first / vectors; i * vectors < last; ++i) {
      const simd::Head head = {MatrixOf(q, i),    MatrixOf(k, i),          MatrixOf(v, i),
                               MatrixOf(out, i),  MatrixOf(mask.terms, i), MatrixOf(mask.kept, i),
                               MatrixOf(reach, i)};
      if (by_rows) {
        loops.run_rows(sizes, head, own);
        continue;
      }
      const simd::Range queries = {std::max<int64_t>(first - i * vectors, 0) * lanes,
                                   std::min((last - i * vectors) * lanes, sizes.queries)};
      const bool has_keys = head.k.data == previous.k.data && head.v.data == previous.v.data;
      loops.run_blocks(sizes, head, queries, has_keys, own);
      previous = head;
    }
  };
  const int64_t cost =
      sizes.keys * (sizes.depth + sizes.width) * std::min(sizes.queries, lanes) / 4;
  ParallelFor(shares, tasks / shares * cost, std::cref(some_shares));
}

void AttendWithSgemm(const OneDNNContext& dev_ctx, const simd::Attention& sizes,
                     const DenseTensor& q, const DenseTensor& k, const DenseTensor& v,
                     const AttentionMask& mask, const DenseTensor& out) {
  const int64_t queries = sizes.queries, keys = sizes.keys;
  const int64_t depth = sizes.depth, width = sizes.width;
  const BlasMatrices a(q), b(k), c(v);
  const int64_t out_step = out.strides()[out.rank() - 2];
  const int64_t block = std::min(queries, kQueriesPerBlock), blocks = (queries + block - 1) / block;
  const int64_t tasks = out.numel() / (queries * width) * blocks;
  const int64_t shares = std::min<int64_t>(tasks, NumThreads());
  DenseTensor scratch = dev_ctx.Empty({q.dtype(), {shares, block, keys}});
  const auto scale_and_mask = simd::BestLoops().softmax_steps->scale_and_mask;
  const auto attend = [&](int64_t task, float* scores) {
    const int64_t matrix = task / blocks, first = task % blocks * block;
    const int64_t count = std::min(block, queries - first);
    onednn::Sgemm(a.transposed, !b.transposed, count, keys, depth, RowOf(a.tensor, matrix, first),
                  a.leading, RowOf(b.tensor, matrix, 0), b.leading, scores, keys);
    float zero = 0, sums[kQueriesPerBlock];
    const simd::Matrix kept = MatrixOf(mask.kept, matrix);
    const simd::Matrix terms =
        mask.terms.initialized() ? MatrixOf(mask.terms, matrix) : simd::Matrix{&zero, 0, 0};
    for (int64_t i = 0; i < count; ++i) {
      float* const row = scores + i * keys;
      for (int64_t key = 0; kept.data && key < keys; ++key) {
        if (kept.data[(first + i) * kept.row_step + key * kept.column_step] == 0) row[key] = 0;
      }
      scale_and_mask(row, keys, sizes.scale, terms.data + (first + i) * terms.row_step,
                     terms.column_step);
    }
    ExpAndSum(scores, count, keys, sums);
    for (int64_t i = 0; sizes.nan_as_zero && i < count; ++i) {
      if (!std::isnan(sums[i] + scores[i * keys])) continue;
      std::fill_n(scores + i * keys, keys, 0.f);
      sums[i] = 1;
    }
    float* rows = RowOf(out, matrix, first);
    MixValues(scores, count, keys, c, matrix, rows, out_step);
    for (int64_t i = 0; i < count; ++i) {
      const float inverse = 1 / sums[i];
      for (int64_t j = 0; j < width; ++j) rows[i * out_step + j] *= inverse;
    }
  };
  float* scores = scratch.data<float>();
  const int64_t cost = tasks / shares * block * keys * (depth + width) / 8;
  ParallelFor(shares, cost, [&](int64_t begin, int64_t end) {
    for (int64_t task = tasks * begin / shares; task < tasks * end / shares; ++task) {
      attend(task, scores + begin * block * keys);
    }
  });
}

}  // namespace

template <>
void Attend(const OneDNNContext& dev_ctx, const DenseTensor& q, const DenseTensor& k,
            const DenseTensor& v, const Scoring& scoring, DenseTensor out) {
  const int last = q.rank() - 1;
  const simd::Attention sizes = {.queries = q.dims()[last - 1],
                                 .keys = k.dims()[last - 1],
                                 .depth = q.dims()[last],
                                 .width = v.dims()[last],
                                 .scale = static_cast<float>(scoring.scale),
                                 .nan_as_zero = scoring.nan_as_zero};
  const AttentionMask mask(dev_ctx, scoring);
  if (!SuitsOwnLoops(sizes)) return AttendWithSgemm(dev_ctx, sizes, q, k, v, mask, out);
  AttendWithOwnLoops(dev_ctx, sizes, WithWholeRows(dev_ctx, q), WithWholeRows(dev_ctx, k),
                     WithWholeRows(dev_ctx, v), mask, out);
}

}  // namespace phi

PD_REGISTER_KERNEL(attention, OneDNN, STRIDED, phi::AttentionKernel, float) {}
PD_REGISTER_KERNEL(grouped_attention, OneDNN, STRIDED, phi::GroupedAttentionKernel, float) {}
PD_REGISTER_KERNEL(rotary_embedding, OneDNN, STRIDED, phi::RotaryEmbeddingKernel, float) {}
PD_REGISTER_KERNEL(column_view, OneDNN, STRIDED, phi::ColumnViewKernel, float, phi::float16,
                   phi::bfloat16) {}
