// Attention without the [queries, keys] matrix. A block of queries meets a chunk of keys at a time:
// their scores, the exponentials, and the product of those with the values all stay in the
// first-level cache. The softmax needs the largest score, which is known only at the end. So each
// chunk uses the largest so far, and when that grows by d, the sums of the earlier chunks are
// multiplied by exp(-d). This is the online softmax. Dividing by its sum comes last.
//
// Each lane holds one query, so the softmax never combines lanes, and both products read the keys
// and the values one element at a time. A panel is a matrix with one column for each such query.
//
// A decoder's step has one query, which would leave the other lanes idle. There the vectors run
// along the rows of k and v instead, and nothing is copied.
#include "simd/loops/math.h"

namespace phi::simd {
namespace {

// With six rows, the sums of a product fill three quarters of the registers.
constexpr int kMostVectors = kLanes == 8 ? 2 : 4, kMostQueries = kMostVectors * kLanes;
constexpr int64_t kChunk = 48;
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
void CopyWithoutGaps(const Matrix from, int64_t rows, int64_t columns, float* to) {
  if (columns < kLanes) {
    return CopyTransposed({from.data, 1, from.row_step}, columns, rows, to, columns);
  }
  for (int64_t row = 0; row < rows; ++row, to += columns) {
    const float* values = from.data + row * from.row_step;
    for (int64_t i = 0; i < columns; i += kLanes) {
      const int64_t at = Min(i, columns - kLanes);
      Prefetch(values, at + 8 * from.row_step);
      Store(to + at, Load(values + at));
    }
  }
}

void Clear(float* values, int64_t count) { __builtin_memset(values, 0, count * sizeof(float)); }

// Some rows and columns of `from`, transposed into a panel of this width.
void ToPanel(Matrix from, Range rows, Range columns, float* panel, int64_t width) {
  const int64_t count = rows.end - rows.begin, length = columns.end - columns.begin;
  for (int64_t i = 0; count < width && i < length; ++i) {
    Store(panel + (i + 1) * width - kLanes, Vector{});
  }
  from.data += rows.begin * from.row_step + columns.begin * from.column_step;
  CopyTransposed(from, count, length, panel, width);
}

// The sum of the absolute values, which is not finite if any of them is not.
float Magnitude(const float* values, int64_t count) {
  Vector sums[4] = {};
  int64_t i = 0;
  for (; i + 4 * kLanes <= count; i += 4 * kLanes) {
    PHI_UNROLL for (int j = 0; j < 4; ++j) sums[j] += Abs(Load(values + i + j * kLanes));
  }
  for (; i < count; i += kLanes) sums[0] += Abs(LoadSome(values + i, Min(kLanes, count - i)));
  return SumOfLanes((sums[0] + sums[1]) + (sums[2] + sums[3]));
}

// Where each part of the scratch memory begins.
struct Scratch {
  explicit Scratch(const Attention& a)
      : scores(a.depth * kMostQueries),
        mask(scores + (kChunk + kSpareRows) * kMostQueries),
        kept(mask + kChunk * kMostQueries),
        out(kept + kChunk * kMostQueries),
        k(out + (a.width + kSpareRows) * kMostQueries),
        v(k + (a.keys + kSpareRows) * a.depth),
        size((v + a.keys * a.width + kSpareRows + kMostQueries) / kMostQueries * kMostQueries) {}

  int64_t q = 0, scores, mask, kept, out, k, v, size;
};

// Up to kVectors vectors of queries, and their softmax so far.
template <int kVectors>
class Block {
 public:
  Block(const Attention& sizes, const Head& head, Range queries, float* scratch)
      : a_(sizes), head_(head), queries_(queries), scratch_(scratch), at_(sizes) {
    ToPanel(head.q, queries, {0, a_.depth}, scratch + at_.q, kWidth);
    Clear(scratch + at_.out, (a_.width + kSpareRows) * kWidth);
    // Not -inf, or a first chunk that is masked wholly would give -inf - -inf.
    for (Vector& largest : largest_) largest = Splat(-__FLT_MAX__);
  }

  void Take(Range keys) {
    for (int64_t first = keys.begin; first < keys.end; first += kChunk) {
      TakeChunk({first, Min(first + kChunk, keys.end)});
    }
  }

  // Whether each hidden key would add exactly 0: its score is finite and far below the largest, and
  // so is its value. `magnitude` is that of all keys and values.
  bool CanIgnoreHiddenKeys(float magnitude) const {
    const float bound = Magnitude(scratch_ + at_.q, a_.depth * kWidth) * magnitude;
    float least = kInfinity;
    for (const Vector& largest : largest_) least = -Larger(-least, LargestLane(-largest));
    return bound * __builtin_fabsf(a_.scale) < -kHidingMask / 4 && least > kHidingMask / 4;
  }

  void Finish() {
    float* const panel = scratch_ + at_.out;
    const int64_t width = a_.width, count = queries_.end - queries_.begin;
    for (int j = 0; j < kVectors; ++j) {
      const Vector inverse = 1 / sums_[j];
      for (int64_t i = j * kLanes; i < width * kWidth; i += kWidth) {
        Store(panel + i, Load(panel + i) * inverse);
      }
    }
    const int64_t step = head_.out.row_step;
    float* const out = head_.out.data + queries_.begin * step;
    CopyTransposed({panel, kWidth, 1}, width, count, out, step);

    // A sum that is NaN or 0 makes all of its weights NaN. As zeros, they still carry on a value
    // that is not finite.
    const float* zeros = nullptr;
    for (int64_t i = 0; a_.nan_as_zero && i < count; ++i) {
      if (sums_[i / kLanes][i % kLanes] > 0) continue;
      if (!zeros) zeros = ZeroTimesValues(panel);
      __builtin_memcpy(out + i * step, zeros, width * sizeof(float));
    }
  }

 private:
  static constexpr int kWidth = kVectors * kLanes;

  // With kRescales, result = result * factors + a @ panel. Otherwise result = a @ panel.
  template <int kHeight, bool kRescales>
  PHI_INLINE static void MultiplyRows(const float* a, int64_t row_step, int64_t column_step,
                                      const float* panel, int64_t depth, const Vector* factors,
                                      float* result) {
    Vector sums[kHeight][kVectors] = {};
    if (depth < 1) __builtin_unreachable();
#pragma GCC unroll 2
    for (int64_t k = 0; k < depth; ++k, a += column_step, panel += kWidth) {
      Vector columns[kVectors];
      PHI_UNROLL for (int j = 0; j < kVectors; ++j) columns[j] = LoadOnce(panel + j * kLanes);
      PHI_UNROLL for (int i = 0; i < kHeight; ++i) {
        const Vector value = Splat(a[i * row_step]);
        PHI_UNROLL for (int j = 0; j < kVectors; ++j) sums[i][j] += value * columns[j];
      }
    }
    PHI_UNROLL for (int i = 0; i < kHeight; ++i) {
      PHI_UNROLL for (int j = 0; j < kVectors; ++j) {
        float* const to = result + i * kWidth + j * kLanes;
        Store(to, kRescales ? Load(to) * factors[j] + sums[i][j] : sums[i][j]);
      }
    }
  }

  // `a` is the keys [rows, depth], or with kRescales the values [depth, rows].
  template <bool kRescales>
  [[gnu::noinline]] static void Multiply(const float* a, int64_t rows, const float* panel,
                                         int64_t depth, const Vector* factors, float* result) {
    const int64_t row_step = kRescales ? 1 : depth, column_step = kRescales ? rows : 1;
    for (int64_t left = rows; left > 0;) {
      const int height = left > 8 || left == 5 || left == 6 ? 6 : 4;
      if (height == 6) {
        MultiplyRows<6, kRescales>(a, row_step, column_step, panel, depth, factors, result);
      } else {
        MultiplyRows<4, kRescales>(a, row_step, column_step, panel, depth, factors, result);
      }
      left -= height, a += height * row_step, result += height * kWidth;
    }
  }

  // Turns the products into scores by `masked(scaled, key, j)`, and raises `largest` to them.
  template <typename Masked>
  PHI_INLINE void Score(int64_t keys, Vector (&largest)[kVectors], Masked masked) {
    float* const scores = scratch_ + at_.scores;
    const float scale = a_.scale;
    for (int64_t key = 0; key < keys; ++key) {
      PHI_UNROLL for (int j = 0; j < kVectors; ++j) {
        float* const at = scores + key * kWidth + j * kLanes;
        const Vector score = masked(Load(at) * scale, key, j);
        Store(at, score);
        largest[j] = Larger(score, largest[j]);
      }
    }
  }

  PHI_INLINE void ScoreWithMask(Range keys, Vector (&largest)[kVectors]) {
    const int64_t count = keys.end - keys.begin;
    const Matrix mask = head_.mask, kept = head_.kept;
    if (!mask.data) return Score(count, largest, [](Vector s, int64_t, int) { return s; });
    const auto of_all = [=](const Matrix& m, int64_t key) {
      return m.data[(keys.begin + key) * m.column_step];
    };
    if (mask.row_step == 0 && kept.row_step == 0) {
      return Score(count, largest, [=](Vector s, int64_t key, int) {
        return (!kept.data || of_all(kept, key) != 0 ? s : Vector{}) + of_all(mask, key);
      });
    }
    float *const terms = scratch_ + at_.mask, *const flags = scratch_ + at_.kept;
    ToPanel(mask, queries_, keys, terms, kWidth);
    if (kept.data) ToPanel(kept, queries_, keys, flags, kWidth);
    Score(count, largest, [=](Vector s, int64_t key, int j) {
      const int64_t at = key * kWidth + j * kLanes;
      if (kept.data) s = Load(flags + at) != 0 ? s : Vector{};
      return s + Load(terms + at);
    });
  }

  void TakeChunk(Range keys) {
    const int64_t count = keys.end - keys.begin;
    float* const scores = scratch_ + at_.scores;
    Multiply<false>(scratch_ + at_.k + keys.begin * a_.depth, count, scratch_ + at_.q, a_.depth,
                    nullptr, scores);
    Vector largest[kVectors], sums[kVectors] = {}, factors[kVectors];
    PHI_UNROLL for (int j = 0; j < kVectors; ++j) largest[j] = largest_[j];
    ScoreWithMask(keys, largest);
    for (int64_t key = 0; key < count; ++key) {
      PHI_UNROLL for (int j = 0; j < kVectors; ++j) {
        float* const at = scores + key * kWidth + j * kLanes;
        const Vector weight = ExpOfNonPositive(Load(at) - largest[j]);
        Store(at, weight);
        sums[j] += weight;
      }
    }
    PHI_UNROLL for (int j = 0; j < kVectors; ++j) {
      factors[j] = ExpOfNonPositive(largest_[j] - largest[j]);
      largest_[j] = largest[j];
      sums_[j] = sums_[j] * factors[j] + sums[j];
    }
    Multiply<true>(scratch_ + at_.v + keys.begin * a_.width, a_.width, scores, count, factors,
                   scratch_ + at_.out);
  }

  const float* ZeroTimesValues(float* __restrict row) const {
    Clear(row, a_.width);
    const float* values = scratch_ + at_.v;
    for (int64_t key = 0; key < a_.keys; ++key, values += a_.width) {
      for (int64_t i = 0; i < a_.width; ++i) row[i] += 0 * values[i];
    }
    return row;
  }

  const Attention a_;
  const Head& head_;
  const Range queries_;
  float* const scratch_;
  const Scratch at_;
  Vector largest_[kVectors], sums_[kVectors] = {};
};

// A causal mask hides half of the keys, and padding may hide more. They are left out if that
// changes nothing.
template <int kVectors>
void RunBlock(const Attention& a, const Head& head, Range queries, float magnitude,
              float* scratch) {
  int64_t reach = head.reach.data ? 0 : a.keys;
  for (int64_t i = queries.begin; i < queries.end && reach < a.keys; ++i) {
    reach = Max(reach, static_cast<int64_t>(head.reach.data[i * head.reach.row_step]));
  }
  Block<kVectors> block(a, head, queries, scratch);
  block.Take({0, reach});
  if (reach < a.keys && !block.CanIgnoreHiddenKeys(magnitude)) block.Take({reach, a.keys});
  block.Finish();
}

void RunBlocks(const Attention& a, const Head& head, Range queries, bool has_keys, float* scratch) {
  const Scratch at(a);
  float *const k = scratch + at.k, *const v = scratch + at.v;
  if (!has_keys) {
    CopyWithoutGaps(head.k, a.keys, a.depth, k);
    CopyWithoutGaps(head.v, a.keys, a.width, v);
    Clear(k + a.keys * a.depth, kSpareRows * a.depth);
    Clear(v + a.keys * a.width, kSpareRows);
  }
  const float magnitude = head.reach.data ? Magnitude(k, v + a.keys * a.width - k) : 0;
  constexpr decltype(&RunBlock<1>) kRun[] = {
      RunBlock<1>, RunBlock<2>, RunBlock<kMostVectors / 2 + 1>, RunBlock<kMostVectors>};
  // The blocks are of nearly one size, since a narrow one cannot keep the multipliers busy.
  int64_t vectors = (queries.end - queries.begin + kLanes - 1) / kLanes, first = queries.begin;
  for (int64_t blocks = (vectors + kMostVectors - 1) / kMostVectors; blocks > 0; --blocks) {
    const int64_t taken = (vectors + blocks - 1) / blocks;
    const int64_t end = Min(first + taken * kLanes, queries.end);
    kRun[taken - 1](a, head, {first, end}, magnitude, scratch);
    vectors -= taken, first = end;
  }
}

// Lane i of the result is the sum of the lanes of rows[i]. Each round adds neighbouring lanes, and
// packs two vectors into one.
template <int kCount = kLanes>
PHI_INLINE Vector SumOfEachRow(Vector (&rows)[kLanes]) {
#define PHI_LANE(i) 2 * i + 1
  PHI_UNROLL for (int i = 0; i < kCount / 2; ++i) {
    const Vector a = rows[2 * i], b = rows[2 * i + 1];
    rows[i] = EvenLanes(a, b) + __builtin_shufflevector(a, b, PHI_EACH_LANE(PHI_LANE));
  }
#undef PHI_LANE
  if constexpr (kCount == 2) {
    return rows[0];
  } else {
    return SumOfEachRow<kCount / 2>(rows);
  }
}

// The products of one query with kLanes keys. Those past the end repeat the last.
PHI_INLINE Vector Products(const Attention& a, const float* query, const Matrix& k, int64_t first) {
  const float* keys[kLanes];
  PHI_UNROLL for (int i = 0; i < kLanes; ++i) {
    keys[i] = k.data + Min(first + i, a.keys - 1) * k.row_step;
  }
  Vector sums[kLanes] = {};
  int64_t at = 0;
  for (; at + kLanes <= a.depth; at += kLanes) {
    const Vector part = Load(query + at);
    PHI_UNROLL for (int i = 0; i < kLanes; ++i) sums[i] += part * Load(keys[i] + at);
  }
  if (const int64_t rest = a.depth - at) {
    const Vector part = LoadSome(query + at, rest);
    PHI_UNROLL for (int i = 0; i < kLanes; ++i) sums[i] += part * LoadSome(keys[i] + at, rest);
  }
  return SumOfEachRow(sums);
}

// Gives the weights of one query, and returns the sum by which they must still be divided.
float WeighKeys(const Attention& a, const Head& head, int64_t query, float* __restrict weights) {
  const float* const q = head.q.data + query * head.q.row_step;
  for (int64_t key = 0; key < a.keys; key += kLanes) {
    Store(weights + key, Products(a, q, head.k, key) * a.scale);
  }
  const auto element = [=](const Matrix& m, int64_t key) {
    return m.data[query * m.row_step + key * m.column_step];
  };
  for (int64_t key = 0; head.kept.data && key < a.keys; ++key) {
    if (element(head.kept, key) == 0) weights[key] = 0;
  }
  for (int64_t key = 0; head.mask.data && key < a.keys; ++key) {
    weights[key] += element(head.mask, key);
  }
  Store(weights + a.keys, Splat(-kInfinity));
  Vector each_largest = Splat(-kInfinity), sums = {};
  for (int64_t key = 0; key < a.keys; key += kLanes) {
    each_largest = Larger(Load(weights + key), each_largest);
  }
  const float largest = LargestLane(each_largest);
  for (int64_t key = 0; key < a.keys; key += kLanes) {
    const Vector weight = ExpOfNonPositive(Load(weights + key) - largest);
    Store(weights + key, weight);
    sums += weight;
  }
  const float sum = SumOfLanes(sums);
  if (sum > 0 || !a.nan_as_zero) return sum;
  Clear(weights, a.keys);
  return 1;
}

// kCount vectors of the columns of weights @ values. `load` reads one of them.
template <int kCount, typename Loader>
PHI_INLINE void MixColumns(const float* weights, int64_t keys, const float* values, int64_t step,
                           Loader load, Vector (&totals)[kCount]) {
  // In chunks, since a large sum would round small terms away.
  for (int64_t first = 0; first < keys; first += kChunk) {
    Vector sums[kCount] = {};
    for (int64_t key = first, end = Min(first + kChunk, keys); key < end; ++key, values += step) {
      PHI_UNROLL for (int j = 0; j < kCount; ++j) {
        sums[j] += weights[key] * load(values + j * kLanes);
      }
    }
    PHI_UNROLL for (int j = 0; j < kCount; ++j) totals[j] += sums[j];
  }
}

void RunRows(const Attention& a, const Head& head, float* weights) {
  constexpr int kWide = 64 / kLanes;
  const Matrix v = head.v;
  for (int64_t query = 0; query < a.queries; ++query) {
    const float inverse = 1 / WeighKeys(a, head, query, weights);
    float* const out = head.out.data + query * head.out.row_step;
    int64_t at = 0;
    for (; at + kWide * kLanes <= a.width; at += kWide * kLanes) {
      Vector sums[kWide] = {};
      const auto load = [](const float* from) { return Load(from); };
      MixColumns(weights, a.keys, v.data + at, v.row_step, load, sums);
      PHI_UNROLL for (int j = 0; j < kWide; ++j) Store(out + at + j * kLanes, sums[j] * inverse);
    }
    for (; at < a.width; at += kLanes) {
      const int64_t count = Min(kLanes, a.width - at);
      Vector sums[1] = {};
      const auto load = [=](const float* from) {
        return count == kLanes ? Load(from) : LoadSome(from, count);
      };
      MixColumns(weights, a.keys, v.data + at, v.row_step, load, sums);
      StoreSome(out + at, sums[0] * inverse, count);
    }
  }
}

}  // namespace

const AttentionLoops PHI_SIMD_ISA::kAttentionLoops = {
    .scratch_size = [](const Attention& sizes) { return Scratch(sizes).size; },
    .run_blocks = RunBlocks,
    .run_rows = RunRows,
};

}  // namespace phi::simd
