// Attention for a block of queries at a time: their scores against all keys, the exponentials, and
// the product of those with the values. The block's scores stay in the cache, and the whole
// [queries, keys] matrix is never made. Dividing by the softmax's sum waits for the result, which
// is smaller than the scores.
//
// Each lane holds one query, so the softmax never combines lanes, and both products read the keys
// and the values one element at a time. A panel is a matrix with one column for each such query.
#include "simd/loops/math.h"

namespace phi::simd {
namespace {

constexpr int kVectors = 2, kQueries = kVectors * kLanes;
// A product may read and write this many rows too many.
constexpr int64_t kSpareRows = 3;

// Writes the columns of `from` as rows that are `step` apart.
void CopyTransposed(const Matrix& from, int64_t rows, int64_t columns, float* to, int64_t step) {
  if (from.column_step != 1 || rows < kLanes || columns < kLanes) {
    for (int64_t row = 0; row < rows; ++row) {
      for (int64_t column = 0; column < columns; ++column) {
        to[column * step + row] = from.data[row * from.row_step + column * from.column_step];
      }
    }
    return;
  }
  const Matrix source = from;  // A copy, which no store can be taken to change.
  for (int64_t top = 0; top < rows; top += kLanes) {
    for (int64_t left = 0; left < columns; left += kLanes) {
      const int64_t row = Min(top, rows - kLanes), column = Min(left, columns - kLanes);
      Vector tile[kLanes];
      PHI_UNROLL for (int i = 0; i < kLanes; ++i) {
        tile[i] = Load(source.data + (row + i) * source.row_step + column);
      }
      Transpose(tile);
      PHI_UNROLL for (int i = 0; i < kLanes; ++i) Store(to + (column + i) * step + row, tile[i]);
    }
  }
}

// The rows of one head lie far apart, often at a distance that makes them share cache sets.
void CopyWithoutGaps(const Matrix& from, int64_t rows, int64_t columns, float* to) {
  if (from.column_step != 1 || columns < kLanes) {
    return CopyTransposed({from.data, from.column_step, from.row_step}, columns, rows, to, columns);
  }
  for (int64_t row = 0; row < rows; ++row, to += columns) {
    const float* values = from.data + row * from.row_step;
    for (int64_t i = 0; i < columns; i += kLanes) {
      const int64_t at = Min(i, columns - kLanes);
      Store(to + at, Load(values + at));
    }
  }
}

void Clear(float* values, int64_t count) { __builtin_memset(values, 0, count * sizeof(float)); }

// `count` rows of `from`, from `first` on, as the columns of a panel.
void ToPanel(Matrix from, int64_t first, int64_t count, int64_t length, float* panel) {
  if (count < kQueries) Clear(panel, length * kQueries);
  from.data += first * from.row_step;
  CopyTransposed(from, count, length, panel, kQueries);
}

template <int kHeight>
PHI_INLINE void MultiplyRows(const float* a, int64_t row_step, int64_t column_step,
                             const float* panel, int64_t depth, float* result) {
  Vector sums[kHeight][kVectors] = {};
#pragma GCC unroll 2
  for (int64_t k = 0; k < depth; ++k, a += column_step, panel += kQueries) {
    PHI_UNROLL for (int i = 0; i < kHeight; ++i) {
      const Vector value = Splat(a[i * row_step]);
      PHI_UNROLL for (int j = 0; j < kVectors; ++j) sums[i][j] += value * Load(panel + j * kLanes);
    }
  }
  PHI_UNROLL for (int i = 0; i < kHeight; ++i) {
    PHI_UNROLL for (int j = 0; j < kVectors; ++j) {
      Store(result + i * kQueries + j * kLanes, sums[i][j]);
    }
  }
}

// The panel `result` = a [rows, depth] @ `panel`.
[[gnu::noinline]] void Multiply(const float* a, int64_t row_step, int64_t column_step, int64_t rows,
                                const float* panel, int64_t depth, float* result) {
  for (int64_t row = 0; row < rows;) {
    const int64_t left = rows - row;
    const bool is_tall = left > 8 || left == 5 || left == 6;
    if (is_tall) {
      MultiplyRows<6>(a + row * row_step, row_step, column_step, panel, depth, result);
    } else {
      MultiplyRows<4>(a + row * row_step, row_step, column_step, panel, depth, result);
    }
    row += is_tall ? 6 : 4;
    result += (is_tall ? 6 : 4) * kQueries;
  }
}

// Turns a panel of products into weights, and gives the sums by which they must still be divided.
template <typename MaskAt>
PHI_INLINE void ExpAndSum(float* scores, int64_t keys, float scale, MaskAt mask_at,
                          Vector (&sums)[kVectors]) {
  Vector largest[kVectors];
  PHI_UNROLL for (int j = 0; j < kVectors; ++j) largest[j] = Splat(-kInfinity), sums[j] = Vector{};
  for (int64_t key = 0; key < keys; ++key) {
    PHI_UNROLL for (int j = 0; j < kVectors; ++j) {
      float* at = scores + key * kQueries + j * kLanes;
      const Vector score = Load(at) * scale + mask_at(key, j);
      Store(at, score);
      largest[j] = Larger(largest[j], score);
    }
  }
  // In runs, since a large sum would round small terms away.
  constexpr int64_t kRun = 64;
  for (int64_t first = 0; first < keys; first += kRun) {
    Vector run_sums[kVectors] = {};
    const int64_t end = Min(first + kRun, keys);
#pragma GCC unroll 2
    for (int64_t key = first; key < end; ++key) {
      PHI_UNROLL for (int j = 0; j < kVectors; ++j) {
        float* at = scores + key * kQueries + j * kLanes;
        const Vector weight = ExpOfNonPositive(Load(at) - largest[j]);
        Store(at, weight);
        run_sums[j] += weight;
      }
    }
    PHI_UNROLL for (int j = 0; j < kVectors; ++j) sums[j] += run_sums[j];
  }
}

// Where each part of the scratch memory begins.
struct Scratch {
  explicit Scratch(const Attention& a)
      : scores(a.depth * kQueries),
        mask(scores + (a.keys + kSpareRows) * kQueries),
        out(mask + a.keys * kQueries),
        k(out + (a.width + kSpareRows) * kQueries),
        v(k + (a.keys + kSpareRows) * a.depth),
        size((v + a.keys * a.width + kSpareRows + kQueries) / kQueries * kQueries) {}

  int64_t q = 0, scores, mask, out, k, v, size;
};

void Run(const Attention& a, const Head& head, Range blocks, float* scratch) {
  const Scratch at(a);
  float *q = scratch + at.q, *k = scratch + at.k, *v = scratch + at.v;
  float *scores = scratch + at.scores, *mask = scratch + at.mask, *out = scratch + at.out;
  CopyWithoutGaps(head.k, a.keys, a.depth, k);
  CopyWithoutGaps(head.v, a.keys, a.width, v);
  Clear(k + a.keys * a.depth, kSpareRows * a.depth);
  Clear(v + a.keys * a.width, kSpareRows);

  for (int64_t first = blocks.begin * kQueries; first < blocks.end * kQueries; first += kQueries) {
    const int64_t count = Min(kQueries, a.queries - first);
    ToPanel(head.q, first, count, a.depth, q);
    Multiply(k, a.depth, 1, a.keys, q, a.depth, scores);

    Vector sums[kVectors];
    if (const Matrix shared = head.mask; shared.row_step == 0) {
      const auto mask_at = [=](int64_t key, int) { return shared.data[key * shared.column_step]; };
      ExpAndSum(scores, a.keys, a.scale, mask_at, sums);
    } else {
      ToPanel(head.mask, first, count, a.keys, mask);
      const auto mask_at = [=](int64_t key, int j) {
        return Load(mask + key * kQueries + j * kLanes);
      };
      ExpAndSum(scores, a.keys, a.scale, mask_at, sums);
    }

    Multiply(v, 1, a.width, a.width, scores, a.keys, out);
    for (int j = 0; j < kVectors; ++j) {
      const Vector inverse = 1 / sums[j];
      for (int64_t i = j * kLanes; i < a.width * kQueries; i += kQueries) {
        Store(out + i, Load(out + i) * inverse);
      }
    }
    CopyTransposed({out, kQueries, 1}, a.width, count, head.out.data + first * head.out.row_step,
                   head.out.row_step);
  }
}

}  // namespace

const AttentionLoops PHI_SIMD_ISA::kAttentionLoops = {
    .queries_per_block = kQueries,
    .scratch_size = [](const Attention& sizes) { return Scratch(sizes).size; },
    .run = Run,
};

}  // namespace phi::simd
