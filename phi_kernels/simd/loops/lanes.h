// What the loops that reduce rows and windows share.
#pragma once

#include "simd/loops/vector.h"

namespace phi::simd {
namespace {

constexpr float kInfinity = __builtin_inff(), kNaN = __builtin_nanf("");

#if PHI_SIMD_LANES == 4
#define PHI_EACH_LANE(f) f(0), f(1), f(2), f(3)
#define PHI_HALF_OF_THE_LANES(i) i, i + 1
#elif PHI_SIMD_LANES == 8
#define PHI_EACH_LANE(f) f(0), f(1), f(2), f(3), f(4), f(5), f(6), f(7)
#define PHI_HALF_OF_THE_LANES(i) i, i + 1, i + 2, i + 3
#else
#define PHI_HALF_OF_THE_LANES(i) i, i + 1, i + 2, i + 3, i + 4, i + 5, i + 6, i + 7
#define PHI_EACH_LANE(f)                                                                         \
  f(0), f(1), f(2), f(3), f(4), f(5), f(6), f(7), f(8), f(9), f(10), f(11), f(12), f(13), f(14), \
      f(15)
#endif

// Lanes 0, 2, 4, ... of `a` and then of `b`.
PHI_INLINE Vector EvenLanes(Vector a, Vector b) {
#define PHI_LANE(i) 2 * i
  return __builtin_shufflevector(a, b, PHI_EACH_LANE(PHI_LANE));
#undef PHI_LANE
}

// Swaps rows with lanes.
template <int kDistance = kLanes / 2>
PHI_INLINE void Transpose(Vector (&rows)[kLanes]) {
#define PHI_LOW(i) (i & kDistance ? kLanes + i - kDistance : i)
#define PHI_HIGH(i) (i & kDistance ? kLanes + i : i + kDistance)
  PHI_UNROLL for (int i = 0; i < kLanes; ++i) {
    if (i & kDistance) continue;
    const Vector a = rows[i], b = rows[i | kDistance];
    rows[i] = __builtin_shufflevector(a, b, PHI_EACH_LANE(PHI_LOW));
    rows[i | kDistance] = __builtin_shufflevector(a, b, PHI_EACH_LANE(PHI_HIGH));
  }
#undef PHI_LOW
#undef PHI_HIGH
  if constexpr (kDistance > 1) Transpose<kDistance / 2>(rows);
}

// Every lane of the result holds the combination of all lanes.
template <int kDistance = kLanes / 2, typename Combine>
PHI_INLINE Vector Across(Vector value, Combine combine) {
#define PHI_LANE(i) i ^ kDistance
  value = combine(value, __builtin_shufflevector(value, value, PHI_EACH_LANE(PHI_LANE)));
#undef PHI_LANE
  if constexpr (kDistance == 1) {
    return value;
  } else {
    return Across<kDistance / 2>(value, combine);
  }
}

PHI_INLINE float SumOfLanes(Vector value) {
  return Across(value, [](Vector a, Vector b) { return a + b; })[0];
}

// A float32 sum rounds away more of each term as it grows: a million equal terms lose 1%. So long
// sums are made of short runs in float32, which are added up in this.
class WideSum {
 public:
  PHI_INLINE void Add(Vector run) {
    const Doubles wide = __builtin_convertvector(run, Doubles);
    low_ += __builtin_shufflevector(wide, wide, PHI_HALF_OF_THE_LANES(0));
    high_ += __builtin_shufflevector(wide, wide, PHI_HALF_OF_THE_LANES(kLanes / 2));
  }
  PHI_INLINE Vector Rounded() const {
    const Doubles wide = __builtin_shufflevector(low_, high_, PHI_HALF_OF_THE_LANES(0),
                                                 PHI_HALF_OF_THE_LANES(kLanes / 2));
    return __builtin_convertvector(wide, Vector);
  }

 private:
  using Doubles = double __attribute__((vector_size(2 * sizeof(Vector))));
  // GCC would keep a sum of two registers in memory.
  using Half = double __attribute__((vector_size(sizeof(Vector))));
  Half low_, high_;
};

// It may miss a NaN.
PHI_INLINE float LargestLane(Vector value) {
  return Across(value, [](Vector a, Vector b) { return Larger(a, b); })[0];
}

// A row of at least kLanes ends with a vector that overlaps the one before it. This says where the
// other vectors end, and which lanes of the last are not in them.
struct RowEnd {
  PHI_INLINE explicit RowEnd(int64_t length)
      : last(length - kLanes), whole((length - 1) / kLanes * kLanes) {
#define PHI_LANE(i) i
    is_new = Integers{PHI_EACH_LANE(PHI_LANE)} >= static_cast<int32_t>(whole - last);
#undef PHI_LANE
  }

  // The other lanes become 0.
  PHI_INLINE Vector OnlyNew(Vector value) const { return Vector(Integers(value) & is_new); }

  int64_t last, whole;
  Integers is_new;
};

}  // namespace
}  // namespace phi::simd
