// The matrices of Winograd's algorithms, which winograd.h explains.
#pragma once

#include "simd/loops/vector.h"

namespace phi::simd {
namespace {

// At the points 0, 1, -1 and infinity.
struct F2 {
  static constexpr int kTile = 2, kSide = 4;
  // For the guard: Limit's `rounding`, each point's largest factor in a result, and each result's
  // share of the largest error.
  static constexpr float kRounding = 1.5e-7f, kGain[kSide] = {1, 1, 1, 1},
                         kErrorShare[kTile] = {1, 1};

  PHI_INLINE static void Filter(const Vector (&g)[3], Vector (&u)[kSide]) {
    const Vector even = 0.5f * (g[0] + g[2]);
    u[0] = g[0], u[1] = even + 0.5f * g[1], u[2] = even - 0.5f * g[1], u[3] = g[2];
  }
  PHI_INLINE static void Image(const Vector (&d)[kSide], Vector (&v)[kSide]) {
    v[0] = d[0] - d[2], v[1] = d[2] + d[1], v[2] = d[2] - d[1], v[3] = d[3] - d[1];
  }
  PHI_INLINE static void Result(const Vector (&m)[kSide], Vector (&y)[kTile]) {
    y[0] = m[0] + m[1] + m[2], y[1] = m[1] - m[2] + m[3];
  }
};

// At 0, a, -a, b, -b and infinity. With these a and b, which float32 holds exactly, the rounding
// error is several times smaller than with the usual 1 and 2.
struct F4 {
  static constexpr int kTile = 4, kSide = 6;
  static constexpr float a = 0.625f, b = 1.5f, aa = a * a, bb = b * b;
  static constexpr float kRounding = 1e-6f, kGain[kSide] = {1, 1, 1, bb * b, bb * b, 1},
                         kErrorShare[kTile] = {1, 0.6f, 0.6f, 1};

  static constexpr float at_zero = 1 / (aa * bb), at_a = 1 / (2 * aa * (aa - bb)),
                         at_b = 1 / (2 * bb * (bb - aa));
  static constexpr float kFactor[kSide] = {at_zero, at_a, at_a, at_b, at_b, 1};

  PHI_INLINE static void Filter(const Vector (&g)[3], Vector (&u)[kSide]) {
    const Vector even_a = g[0] + aa * g[2], even_b = g[0] + bb * g[2];
    u[0] = at_zero * g[0];
    u[1] = at_a * (even_a + a * g[1]), u[2] = at_a * (even_a - a * g[1]);
    u[3] = at_b * (even_b + b * g[1]), u[4] = at_b * (even_b - b * g[1]);
    u[5] = g[2];
  }
  PHI_INLINE static void Image(const Vector (&d)[kSide], Vector (&v)[kSide]) {
    const Vector even_a = d[4] - bb * d[2], odd_a = d[3] - bb * d[1];
    const Vector even_b = d[4] - aa * d[2], odd_b = d[3] - aa * d[1];
    v[0] = d[4] + aa * bb * d[0] - (aa + bb) * d[2];
    v[1] = even_a + a * odd_a, v[2] = even_a - a * odd_a;
    v[3] = even_b + b * odd_b, v[4] = even_b - b * odd_b;
    v[5] = d[5] + aa * bb * d[1] - (aa + bb) * d[3];
  }
  PHI_INLINE static void Result(const Vector (&m)[kSide], Vector (&y)[kTile]) {
    const Vector even_a = m[1] + m[2], odd_a = m[1] - m[2];
    const Vector even_b = m[3] + m[4], odd_b = m[3] - m[4];
    y[0] = m[0] + even_a + even_b;
    y[1] = a * odd_a + b * odd_b;
    y[2] = aa * even_a + bb * even_b;
    y[3] = m[5] + aa * a * odd_a + bb * b * odd_b;
  }
};

// Applies a one-dimensional transform down the columns and then along the rows.
template <int kFrom, int kTo, void (*kTransform)(const Vector (&)[kFrom], Vector (&)[kTo]),
          typename Read, typename Write>
PHI_INLINE void TransformTile(Read&& read, Write&& write) {
  Vector half[kTo][kFrom], from[kFrom], to[kTo];
  PHI_UNROLL for (int x = 0; x < kFrom; ++x) {
    PHI_UNROLL for (int y = 0; y < kFrom; ++y) from[y] = read(y, x);
    kTransform(from, to);
    PHI_UNROLL for (int y = 0; y < kTo; ++y) half[y][x] = to[y];
  }
  PHI_UNROLL for (int y = 0; y < kTo; ++y) {
    kTransform(half[y], to);
    PHI_UNROLL for (int x = 0; x < kTo; ++x) write(y, x, to[x]);
  }
}

// TransformTile on sums, which also returns the largest of their magnitudes, each times its `gain`
// along both axes. As integers, magnitudes keep their order, and NaN is the largest.
template <int kFrom, int kTo, void (*kTransform)(const Vector (&)[kFrom], Vector (&)[kTo]),
          typename Write>
PHI_INLINE Vector TransformSums(const float* sums, int64_t point_size, const float (&gain)[kFrom],
                                Write&& write) {
  Integers peak = {}, column = {};
  const auto larger = [](Integers a, Vector b) { return a > Integers(b) ? a : Integers(b); };
  TransformTile<kFrom, kTo, kTransform>(
      [&](int y, int x) __attribute__((always_inline)) {
        const Vector sum = LoadOnce(sums + (y * kFrom + x) * point_size);
        column = larger(y == 0 ? Integers{} : column, Abs(gain[y] * sum));
        if (y == kFrom - 1) peak = larger(peak, gain[x] * Vector(column));
        return sum;
      },
      write);
  return Vector(peak);
}

}  // namespace
}  // namespace phi::simd
