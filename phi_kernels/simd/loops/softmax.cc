// softmax(x) = exp(x - largest) / the sum of those terms. Subtracting the row's largest element
// changes nothing but keeps exp from overflowing. That takes three passes: the largest, the terms
// with their sum, and the scaling. Rows that fit make all three in registers, and longer ones in
// the first-level cache. Down columns, each lane has a softmax of its own, and no lanes are
// combined.
//
// A NaN or +inf (inf - inf) reaches the sum through its exponential, and so the whole row.
#include "simd/loops/math.h"

namespace phi::simd {
namespace {

static_assert(kLanes <= kMinColumns);

// Rows go through each pass in blocks that stay in the L1 cache, so that the processor can overlap
// one row's long chain of dependent steps with the next row's.
constexpr int64_t kBlockElements = 2048, kMaxBlockRows = 32;

PHI_INLINE float Largest(const float* x, const RowEnd& end) {
  // Starting above -inf gives a row of -inf the sum 0, so that it can be part of a longer row.
  Vector a = Larger(Load(x + end.last), Splat(-__FLT_MAX__)), b = a, c = a, d = a;
  int64_t i = 0;
  for (; i + 4 * kLanes <= end.whole; i += 4 * kLanes) {
    a = Larger(a, Load(x + i));
    b = Larger(b, Load(x + i + kLanes));
    c = Larger(c, Load(x + i + 2 * kLanes));
    d = Larger(d, Load(x + i + 3 * kLanes));
  }
  for (; i < end.whole; i += kLanes) a = Larger(a, Load(x + i));
  return LargestLane(Larger(Larger(a, b), Larger(c, d)));
}

// The logarithm of a confident row's sum is log(1 + small), and 1 + small has lost the digits of
// small. So the largest elements, which add exactly 1 each, are counted apart from the others.
struct SplitSum {
  PHI_INLINE void Add(Vector term) {
    const Vector top = term == 1 ? Splat(1) : Vector{};
    tops += top;
    others += term - top;
  }

  Vector others, tops;
};

// Stores the terms and gives their sum, or with kLog gives the sum less 1. The memory `ahead`
// elements on is fetched meanwhile, since this is the pass that has time for it.
template <bool kLog>
PHI_INLINE float SumOfExps(const float* x, float* out, const RowEnd& end, float largest,
                           int64_t ahead) {
  // A float32 sum of many more vectors would round their small terms away.
  constexpr int64_t kRun = 32 * kLanes;
  SplitSum sum = SplitSum();
  const Vector last = ExpOfNonPositive(Load(x + end.last) - largest);
  kLog ? sum.Add(end.OnlyNew(last)) : void(sum.others = end.OnlyNew(last));
  const auto some = [&]<int kCount>(int64_t i) __attribute__((always_inline)) {
    Vector terms[kCount];
    PHI_UNROLL for (int v = 0; v < kCount; ++v) {
      const int64_t at = i + v * kLanes;
      if (v * kLanes % 16 == 0) Prefetch(x + at, ahead);
      terms[v] = ExpOfNonPositive(Load(x + at) - largest);
      if (kLog) sum.Add(terms[v]);
    }
    if (kLog) return;
    PHI_UNROLL for (int v = 0; v < kCount; ++v) {
      Store(out + i + v * kLanes, terms[v]);
      sum.others += terms[v];
    }
  };
  double total = 0;
  int64_t i = 0;
  do {
    const int64_t stop = Min(i + kRun, end.whole);
    for (; i + 4 * kLanes <= stop; i += 4 * kLanes) some.template operator()<4>(i);
    for (; i < stop; i += kLanes) some.template operator()<1>(i);
    total += SumOfLanes(sum.others);
    sum.others = Vector{};
  } while (i < end.whole);
  if (kLog) return total + (SumOfLanes(sum.tops) - 1);
  Store(out + end.last, last);
  return total;
}

void ExpAndSum(const float* x, float* out, int64_t count, int64_t length, float* largest,
               float* sums) {
  const RowEnd end(length);
  for (int64_t row = 0; row < count; ++row) largest[row] = Largest(x + row * length, end);
  const int64_t ahead = count * length;
  for (int64_t row = 0, at = 0; row < count; ++row, at += length) {
    sums[row] = out ? SumOfExps<false>(x + at, out + at, end, largest[row], ahead)
                    : SumOfExps<true>(x + at, nullptr, end, largest[row], ahead);
  }
}

template <typename Function>
PHI_INLINE void MapRow(const float* x, float* out, int64_t length, Function function) {
  const Vector first = function(Load(x)), last = function(Load(x + length - kLanes));
  // A store that spans two cache lines takes twice as long, so only those at the ends may.
  const int64_t aligned = kLanes - reinterpret_cast<uintptr_t>(out) / sizeof(float) % kLanes;
#pragma GCC unroll 4
  for (int64_t i = aligned; i < length - kLanes; i += kLanes) Store(out + i, function(Load(x + i)));
  Store(out, first);
  Store(out + length - kLanes, last);
}

PHI_INLINE void Scale(float* row, int64_t length, float factor) {
  MapRow(row, row, length, [=](Vector value) { return value * factor; });
}

PHI_INLINE void Subtract(const float* x, float* out, int64_t length, float first, float second) {
  MapRow(x, out, length, [=](Vector value) { return value - first - second; });
}

// `width` is at least kLanes. The last vector overlaps the one before it.
void Columns(const float* x, float* out, int64_t length, int64_t width, int64_t step, bool log) {
  constexpr int64_t kRun = 32, kMaxVectors = kMaxColumns / kLanes;
  Vector largest[kMaxVectors], sums[kMaxVectors];
  SplitSum runs[kMaxVectors];
  WideSum totals[kMaxVectors];
  const int64_t last = (width - 1) / kLanes, last_at = width - kLanes;
  const auto each_vector = [&](Range rows, auto visit) {
    for (int64_t row = rows.begin * step; row < rows.end * step; row += step) {
      for (int64_t v = 0; v < last; ++v) visit(v, row + v * kLanes);
      visit(last, row + last_at);
    }
  };
  for (int64_t v = 0; v <= last; ++v) {
    largest[v] = Splat(-kInfinity);
    runs[v] = SplitSum(), totals[v] = WideSum();
  }
  each_vector({0, length},
              [&](int64_t v, int64_t at) { largest[v] = Larger(largest[v], Load(x + at)); });
  for (int64_t first = 0; first < length; first += kRun) {
    const Range rows = {first, Min(first + kRun, length)};
    if (log) {
      each_vector(rows, [&](int64_t v, int64_t at) {
        Prefetch(x + at, width);
        runs[v].Add(ExpOfNonPositive(Load(x + at) - largest[v]));
      });
    } else {
      each_vector(rows, [&](int64_t v, int64_t at) {
        Prefetch(x + at, width);
        const Vector term = ExpOfNonPositive(Load(x + at) - largest[v]);
        Store(out + at, term);
        runs[v].others += term;
      });
    }
    for (int64_t v = 0; v <= last; ++v) totals[v].Add(runs[v].others), runs[v].others = Vector{};
  }
  for (int64_t v = 0; v <= last; ++v) {
    sums[v] =
        log ? Log1pOfFinite(totals[v].Rounded() + (runs[v].tops - 1)) : 1 / totals[v].Rounded();
  }
  if (log) {
    return each_vector({0, length}, [&](int64_t v, int64_t at) {
      Store(out + at, Load(x + at) - largest[v] - sums[v]);
    });
  }
  for (int64_t i = 0; i < length; ++i) {
    float* row = out + i * step;
    const Vector end = Load(row + last_at) * sums[last];
    for (int64_t v = 0; v < last; ++v) Store(row + v * kLanes, Load(row + v * kLanes) * sums[v]);
    Store(row + last_at, end);
  }
}

// Rows shorter than a vector are turned into columns.
void ShortRows(const float* x, float* out, int64_t count, int64_t length, bool log) {
  constexpr int64_t kWidth = 64;
  alignas(Vector) float columns[kLanes * kWidth], results[kLanes * kWidth];
  for (int64_t first = 0; first < count; first += kWidth) {
    const int64_t rows = Min(kWidth, count - first), at = first * length;
    for (int64_t i = 0; i < length; ++i) {
      Store(columns + i * kWidth, Vector{});
      for (int64_t r = 0; r < rows; ++r) columns[i * kWidth + r] = x[at + r * length + i];
    }
    Columns(columns, results, length, Max(rows, kLanes), kWidth, log);
    for (int64_t i = 0; i < length; ++i) {
      for (int64_t r = 0; r < rows; ++r) out[at + r * length + i] = results[i * kWidth + r];
    }
  }
}

// kRowCount rows of kCount vectors, the last of which may overlap the one before it.
template <int kCount, int kRowCount>
PHI_INLINE void InRegisters(const float* x, float* out, int64_t length, const RowEnd& end) {
  Vector values[kRowCount][kCount], largest[kRowCount], sums[kRowCount];
  const auto each = [&](auto visit) __attribute__((always_inline)) {
    PHI_UNROLL for (int v = 0; v < kCount; ++v) {
      PHI_UNROLL for (int r = 0; r < kRowCount; ++r)
          visit(r, v, r * length + (v + 1 < kCount ? v * kLanes : end.last));
    }
  };
  each([&](int r, int v, int64_t at) {
    if (v * kLanes % 16 == 0) Prefetch(x + at, 512), Prefetch(out + at, 512);
    values[r][v] = LoadOnce(x + at);
    largest[r] = v == 0 ? values[r][v] : Larger(largest[r], values[r][v]);
  });
  PHI_UNROLL for (int r = 0; r < kRowCount; ++r) largest[r] =
      Across(largest[r], [](Vector a, Vector b) { return Larger(a, b); });
  each([&](int r, int v, int64_t) {
    values[r][v] = ExpOfNonPositive(values[r][v] - largest[r]);
    const Vector term = v + 1 < kCount ? values[r][v] : end.OnlyNew(values[r][v]);
    sums[r] = v == 0 ? term : sums[r] + term;
  });
  PHI_UNROLL for (int r = 0; r < kRowCount; ++r) sums[r] = Splat(1 / SumOfLanes(sums[r]));
  each([&](int r, int v, int64_t at) { Store(out + at, values[r][v] * sums[r]); });
}

// Rows that fit half the registers, which is kLanes of them, are read and written once.
template <int kCount = 1>
void RowsInRegisters(const float* x, float* out, int64_t count, int64_t length) {
  if constexpr (kCount < kLanes) {
    if (length > kCount * kLanes) return RowsInRegisters<kCount + 1>(x, out, count, length);
  }
  constexpr int kTogether = kLanes / kCount < 4 ? kLanes / kCount : 4;
  const RowEnd end(length);
  int64_t row = 0;
  for (; row + kTogether <= count; row += kTogether)
    InRegisters<kCount, kTogether>(x + row * length, out + row * length, length, end);
  for (; kTogether > 1 && row < count; ++row)
    InRegisters<kCount, 1>(x + row * length, out + row * length, length, end);
}

void Rows(const float* x, float* out, int64_t count, int64_t length, bool log) {
  if (!log && length >= kLanes && length <= kLanes * kLanes)
    return RowsInRegisters(x, out, count, length);
  if (length < kLanes) return ShortRows(x, out, count, length, log);
  const int64_t block = Max(1, Min(kMaxBlockRows, kBlockElements / length));
  alignas(Vector) float largest[kMaxBlockRows], sums[kMaxBlockRows] = {};
  for (int64_t first = 0; first < count; first += block) {
    const int64_t rows = Min(block, count - first);
    int64_t at = first * length;
    ExpAndSum(x + at, log ? nullptr : out + at, rows, length, largest, sums);
    if (log) {
      for (int64_t r = 0; r < rows; r += kLanes) Store(sums + r, Log1pOfFinite(Load(sums + r)));
      for (int64_t r = 0; r < rows; ++r, at += length) {
        Subtract(x + at, out + at, length, largest[r], sums[r]);
      }
    } else {
      for (int64_t r = 0; r < rows; ++r, at += length) Scale(out + at, length, 1 / sums[r]);
    }
  }
}

}  // namespace

const SoftmaxLoops PHI_SIMD_ISA::kSoftmaxLoops = {
    .rows = Rows,
    .columns = Columns,
    .exp_and_sum = ExpAndSum,
    .scale = Scale,
    .subtract = Subtract,
};

}  // namespace phi::simd
