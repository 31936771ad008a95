// Sums and other folds for plain loops, which the compiler vectorises. The order of their terms is
// the same for every width of vector.
#pragma once

#include "simd/loops/vector.h"

namespace phi::simd {
namespace {

// Folds `term(i)` for i in [0, count). The compiler may not reorder a floating-point fold by
// itself, so this one keeps many running totals, which it can put into vectors.
template <typename Total, typename Term, typename Combine>
PHI_INLINE Total Fold(int64_t count, Total identity, Term term, Combine combine) {
  constexpr int kTotals = 32;
  Total total = identity;
  int64_t i = 0;
  if (count >= kTotals) {
    Total lanes[kTotals];
    for (int lane = 0; lane < kTotals; ++lane) lanes[lane] = term(lane);
    for (i = kTotals; i + kTotals <= count; i += kTotals) {
      for (int lane = 0; lane < kTotals; ++lane) lanes[lane] = combine(lanes[lane], term(i + lane));
    }
    for (int lane = 0; lane < 8; ++lane) {
      lanes[lane] = combine(combine(lanes[lane], lanes[lane + 8]),
                            combine(lanes[lane + 16], lanes[lane + 24]));
    }
    for (int lane = 0; lane < 8; ++lane) total = combine(total, lanes[lane]);
  }
  for (; i < count; ++i) total = combine(total, term(i));
  return total;
}

struct Pair {
  double first, second;
};

// Two sums that are folded in one pass.
template <typename Term>
PHI_INLINE Pair SumPairs(int64_t count, Term term) {
  constexpr int kTotals = 16;
  double first[kTotals] = {}, second[kTotals] = {};
  int64_t i = 0;
  for (; i + kTotals <= count; i += kTotals) {
#pragma GCC unroll 4
    for (int lane = 0; lane < kTotals; ++lane) {
      const auto [a, b] = term(i + lane);
      first[lane] += a;
      second[lane] += b;
    }
  }
  double a = 0, b = 0;
  for (int lane = 0; lane < 4; ++lane) {
    a += (first[lane] + first[lane + 4]) + (first[lane + 8] + first[lane + 12]);
    b += (second[lane] + second[lane + 4]) + (second[lane + 8] + second[lane + 12]);
  }
  for (; i < count; ++i) {
    a += term(i).first;
    b += term(i).second;
  }
  return {a, b};
}

}  // namespace
}  // namespace phi::simd
