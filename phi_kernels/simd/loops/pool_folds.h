// Sums and maxima over windows.
//
// The processor's maximum drops NaN, and one that keeps it takes three times as long. So the
// elements are also added up, on units that would be idle, and a piece of the result whose sum is
// NaN is computed again with the slow maximum.
#pragma once

#include <type_traits>

#include "simd/loops/lanes.h"

namespace phi::simd {
namespace {

static_assert(kLanes <= kNarrowestPlane);

enum class Fold { kSum, kQuickMax, kExactMax };

template <Fold kFold>
constexpr float kIdentity = kFold == Fold::kSum ? 0 : -kInfinity;

template <Fold kFold, typename T>
PHI_INLINE T Combine(T total, T value) {
  if constexpr (kFold == Fold::kSum) {
    return total + value;
  } else if constexpr (kFold == Fold::kQuickMax) {
    return Larger(total, value);
  } else {
    return total != total ? total : Larger(total, value);
  }
}

PHI_INLINE bool HasNaN(Vector sums) {
  const float sum = SumOfLanes(sums);
  return sum != sum;
}

// The most terms that are added up in float32 alone, and the length of a longer sum's runs.
constexpr int64_t kShortSum = 32, kRun = 16;

// The sums of kCount adjacent vectors over a window of more than kShortSum places.
template <int kCount>
[[gnu::noinline]] void LongSums(const float* from, int64_t rows, int64_t row_step, int64_t columns,
                                int64_t column_step, Vector* totals) {
  if (columns == 1) columns = rows, column_step = row_step, rows = 1;
  WideSum sums[kCount] = {};
  for (int64_t row = 0; row < rows; ++row) {
    for (int64_t first = 0; first < columns; first += kRun) {
      Vector runs[kCount] = {};
      int64_t at = row * row_step + first * column_step;
      for (int64_t left = Min(kRun, columns - first); left > 0; --left, at += column_step) {
        PHI_UNROLL for (int v = 0; v < kCount; ++v) runs[v] += Load(from + at + v * kLanes);
      }
      PHI_UNROLL for (int v = 0; v < kCount; ++v) sums[v].Add(runs[v]);
    }
  }
  PHI_UNROLL for (int v = 0; v < kCount; ++v) totals[v] = sums[v].Rounded();
}

// What folds one element at a time.
template <Fold kFold>
using Total = std::conditional_t<kFold == Fold::kSum, double, float>;

// Folds kCount adjacent vectors over a window of `rows` by `columns` places.
template <Fold kFold, int kCount>
struct Window {
  PHI_INLINE Window(const float* from, int64_t rows, int64_t row_step, int64_t columns,
                    int64_t column_step, Vector& witness) {
    Vector sums[kCount] = {};
    if (kFold == Fold::kSum && rows * columns > kShortSum) {
      Vector long_sums[kCount];  // Apart, so that `totals` can stay in registers.
      LongSums<kCount>(from, rows, row_step, columns, column_step, long_sums);
      PHI_UNROLL for (int v = 0; v < kCount; ++v) totals[v] = long_sums[v];
      return;
    }
    PHI_UNROLL for (int v = 0; v < kCount; ++v) totals[v] = Splat(kIdentity<kFold>);
    int64_t row = 0;
    do {
      int64_t at = row, left = columns;
      do {
        PHI_UNROLL for (int v = 0; v < kCount; ++v) {
          const Vector value = LoadOnce(from + at + v * kLanes);
          totals[v] = Combine<kFold>(totals[v], value);
          sums[v] += value;
        }
        at += column_step;
      } while (--left);
      row += row_step;
    } while (--rows);
    if constexpr (kFold == Fold::kQuickMax) {
      PHI_UNROLL for (int v = 1; v < kCount; ++v) sums[0] += sums[v];
      witness += sums[0];
    }
  }

  Vector totals[kCount];
};

// Calls `visit<count>(first element)` for groups of vectors that cover `range`, which holds at
// least one vector. The last may overlap the others.
template <typename Visitor>
PHI_INLINE void ForEachGroup(Range range, Visitor visit) {
  int64_t at = range.begin;
  for (; at + 4 * kLanes <= range.end; at += 4 * kLanes) visit.template operator()<4>(at);
  if (at + 2 * kLanes <= range.end) visit.template operator()<2>(at), at += 2 * kLanes;
  for (; at < range.end; at += kLanes) visit.template operator()<1>(Min(at, range.end - kLanes));
}

}  // namespace
}  // namespace phi::simd
