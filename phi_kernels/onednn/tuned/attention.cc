// softmax(q k^T * scale + mask) v. A query's row of scores depends on no other query, so each block
// of queries goes through both products while its scores are in the cache, and the whole matrix of
// scores never exists. The rows are divided by their sums last, when they are as narrow as v.
#include <cmath>

#include "impl/host/simd.h"
#include "impl/kernels/attention_kernels.h"
#include "onednn/backend.h"
#include "onednn/primitives/sgemm.h"
#include "simd/attention_loops.h"
#include "simd/softmax_loops.h"

namespace phi {
namespace {

using onednn::BlasMatrices, onednn::RowOf;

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

// Our own products need no packing for each block, so they win while a head stays in the cache.
bool SuitsOwnLoops(const simd::Attention& sizes) {
  constexpr int64_t kMinQueries = 6, kMaxHeadElements = 1 << 17;
  return BestIsa() != Isa::kBaseline && sizes.queries >= kMinQueries && sizes.depth > 0 &&
         sizes.keys <= kKeysPerProduct &&
         sizes.keys * (sizes.depth + sizes.width) <= kMaxHeadElements;
}

void AttendWithOwnLoops(const OneDNNContext& dev_ctx, const simd::Attention& sizes,
                        const DenseTensor& q, const DenseTensor& k, const DenseTensor& v,
                        const DenseTensor& mask, const DenseTensor& out) {
  const simd::AttentionLoops& loops = *simd::BestLoops().attention;
  const auto matrix_of = [last = q.rank() - 1](const DenseTensor& x, int64_t head) {
    return simd::Matrix{RowOf(x, head, 0), x.strides()[last - 1], x.strides()[last]};
  };
  const int64_t blocks = (sizes.queries - 1) / loops.queries_per_block + 1;
  const int64_t tasks = out.numel() / (sizes.queries * sizes.width) * blocks;
  const int64_t shares = std::min<int64_t>(tasks, NumThreads()), room = loops.scratch_size(sizes);
  DenseTensor scratch = dev_ctx.Empty({q.dtype(), {shares, room}});
  const auto some_shares = [&](int64_t begin, int64_t end) {
    const int64_t first = tasks * begin / shares, last = tasks * end / shares;
    for (int64_t head = first / blocks; head * blocks < last; ++head) {
      const simd::Head matrices = {matrix_of(q, head), matrix_of(k, head), matrix_of(v, head),
                                   matrix_of(mask, head), matrix_of(out, head)};
      const simd::Range range = {std::max<int64_t>(first - head * blocks, 0),
                                 std::min(last - head * blocks, blocks)};
      loops.run(sizes, matrices, range, scratch.data<float>() + begin * room);
    }
  };
  ParallelFor(shares, tasks / shares * sizes.keys * (sizes.depth + sizes.width) * 2,
              std::cref(some_shares));
}

}  // namespace

template <>
void Attend(const OneDNNContext& dev_ctx, const DenseTensor& q, const DenseTensor& k,
            const DenseTensor& v, const DenseTensor* mask, double scale, DenseTensor out) {
  const int last = q.rank() - 1;
  const int64_t queries = q.dims()[last - 1], depth = q.dims()[last];
  const int64_t keys = k.dims()[last - 1], width = v.dims()[last];
  DDim score_dims = q.dims();
  score_dims[last] = keys;
  const DenseTensor added =
      (mask ? RowMajor(dev_ctx, *mask) : Full(dev_ctx, {q.dtype(), {}}, 0)).BroadcastTo(score_dims);
  const simd::Attention sizes = {queries, keys, depth, width, static_cast<float>(scale)};
  if (SuitsOwnLoops(sizes)) return AttendWithOwnLoops(dev_ctx, sizes, q, k, v, added, out);

  const BlasMatrices a(q), b(k), c(v);
  const int64_t out_step = out.strides()[last - 1], mask_step = added.strides()[last - 1];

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
    float sums[kQueriesPerBlock];
    const float* mask_rows = RowOf(added, matrix, first);
    for (int64_t i = 0; i < count; ++i) {
      scale_and_mask(scores + i * keys, keys, scale, mask_rows + i * mask_step,
                     added.strides()[last]);
    }
    ExpAndSum(scores, count, keys, sums);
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

}  // namespace phi

PD_REGISTER_KERNEL(attention, OneDNN, ONEDNN, phi::AttentionKernel, float) {}
