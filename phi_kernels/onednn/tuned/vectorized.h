// Threads and sums for the plain loops of impl/host/vectorized.h.
#pragma once

#include <utility>

#include "impl/host/vectorized.h"
#include "phi/onednn/onednn_context.h"

namespace phi::inline rt {
namespace onednn {

// ParallelFor, with `body` and all that it calls compiled for AVX2 too.
template <typename Body>
void VectorizedFor(int64_t count, int64_t cost_each, const Body& body) {
  ParallelFor(count, cost_each,
              [&](int64_t begin, int64_t end) { RunVectorized<Fma::kYes>(body, begin, end); });
}

// Folds `term(i)` for i in [0, count). The compiler may not reorder a floating-point fold by
// itself, so this one keeps many running totals, which it can put into vectors.
template <typename Total, typename Term, typename Combine>
Total Fold(int64_t count, Total identity, Term term, Combine combine) {
  constexpr int kLanes = 32;
  Total total = identity;
  int64_t i = 0;
  if (count >= kLanes) {
    Total lanes[kLanes];
    for (int lane = 0; lane < kLanes; ++lane) lanes[lane] = term(lane);
    for (i = kLanes; i + kLanes <= count; i += kLanes) {
      for (int lane = 0; lane < kLanes; ++lane) lanes[lane] = combine(lanes[lane], term(i + lane));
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

// Two sums that are folded in one pass.
template <typename Term>
std::pair<double, double> SumPairs(int64_t count, Term term) {
  constexpr int kLanes = 16;
  double first[kLanes] = {}, second[kLanes] = {};
  int64_t i = 0;
  for (; i + kLanes <= count; i += kLanes) {
#pragma GCC unroll 4
    for (int lane = 0; lane < kLanes; ++lane) {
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

}  // namespace onednn
}  // namespace phi::inline rt
