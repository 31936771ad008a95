// Pooling of row-major images. A vector holds neighbouring pixels of one channel. A sum or maximum
// over a rectangle can be taken down the columns first, which needs only whole vectors of rows, and
// then along the one row that is left.
#pragma once

#include "simd/loops/pool_folds.h"

namespace phi::simd {
namespace {

// Row-major images are pooled down their columns into a band of padded lines, and then along those.
class Band {
 public:
  Band(const Pooling& p, int64_t max_rows)
      : p_(p),
        line_(Max(p.pad_left + p.width, (p.result_width - 1) * p.stride_x + p.window_width)),
        capacity_(Min(max_rows, kWidestPlane / line_)) {
    const Vector identity = Splat(p.is_max ? -kInfinity : 0);
    for (int64_t i = 0; i < capacity_ * line_ + 2 * kLanes; i += kLanes) {
      Store(lines_ + i, identity);
    }
    for (int64_t x = 0; x < p.result_width + kLanes; ++x) {
      divisors_[x] = x < p.result_width ? p.columns[x].divisor : 1;
    }
  }

  int64_t capacity() const { return capacity_; }

  // False if the rows must be computed again.
  template <Fold kFold>
  bool Pool(Range rows) {
    if (!Down<kFold>(rows)) return false;
    if (p_.stride_x == 1) Along<kFold, 1>(rows);
    if (p_.stride_x == 2) Along<kFold, 2>(rows);
    if (p_.stride_x > 2) AlongSparsely<kFold>(rows);
    return true;
  }

 private:
  template <Fold kFold>
  bool Down(Range rows) {
    const int64_t width = p_.width;
    const float* plane = p_.image + rows.begin / p_.result_height * p_.height * width;
    float* line = lines_ + p_.pad_left;
    Vector witness = {};
    for (int64_t row = rows.begin, y = row % p_.result_height; row < rows.end; ++row) {
      const Span ys = p_.rows[y];
      const float* top = plane + ys.begin * width;
      ForEachGroup({0, width}, [&]<int kCount>(int64_t x) __attribute__((always_inline)) {
        const Window<kFold, kCount> window(top + x, ys.end - ys.begin, width, 1, 0, witness);
        PHI_UNROLL for (int v = 0; v < kCount; ++v) Store(line + x + v * kLanes, window.totals[v]);
      });
      line += line_;
      if (++y == p_.result_height) y = 0, plane += p_.height * width;
    }
    return !HasNaN(witness);
  }

  // The last vector of a row spills into the next row, which is written later.
  template <Fold kFold, int kStride>
  void Along(Range rows) {
    const int64_t width = p_.result_width, window_width = p_.window_width, end = rows.end * width;
    float* const result = p_.result;
    const float* line = lines_;
    for (int64_t row = rows.begin, y = row % p_.result_height; row < rows.end; ++row) {
      const float row_divisor = p_.rows[y].divisor;
      for (int64_t x = 0; x < width; x += kLanes) {
        const float* from = line + x * kStride;
        Vector total = Load(from), next = Load(from + (kStride - 1) * kLanes);
        if (kFold == Fold::kSum && window_width > kShortSum) {
          Vector sums[kStride];
          LongSums<kStride>(from, 1, 0, window_width, 1, sums);
          total = sums[0], next = sums[kStride - 1];
        } else {
          for (int64_t i = 1; i < window_width; ++i) {
            total = Combine<kFold>(total, Load(from + i));
            if (kStride == 2) next = Combine<kFold>(next, Load(from + i + kLanes));
          }
        }
        if (kStride == 2) total = EvenLanes(total, next);
        if (kFold == Fold::kSum) total /= Load(divisors_ + x) * row_divisor;
        const int64_t at = row * width + x;
        at + kLanes <= end ? Store(result + at, total) : StoreSome(result + at, total, end - at);
      }
      line += line_;
      if (++y == p_.result_height) y = 0;
    }
  }

  template <Fold kFold>
  void AlongSparsely(Range rows) {
    for (int64_t row = rows.begin; row < rows.end; ++row) {
      const float row_divisor = p_.rows[row % p_.result_height].divisor;
      for (int64_t x = 0; x < p_.result_width; ++x) {
        const float* from = lines_ + (row - rows.begin) * line_ + x * p_.stride_x;
        Total<kFold> total = from[0];
        for (int64_t i = 1; i < p_.window_width; ++i) {
          total = Combine<kFold, Total<kFold>>(total, from[i]);
        }
        p_.result[row * p_.result_width + x] =
            kFold == Fold::kSum ? total / (divisors_[x] * row_divisor) : total;
      }
    }
  }

  const Pooling& p_;
  const int64_t line_, capacity_;
  // Vectors reach past the end of both.
  alignas(Vector) float lines_[kWidestPlane + 3 * kLanes];
  alignas(Vector) float divisors_[kWidestPlane + kLanes];
};

void PoolPlanes(const Pooling& p, Range rows) {
  Band band(p, rows.end - rows.begin);
  for (int64_t first = rows.begin; first < rows.end; first += band.capacity()) {
    const Range some = {first, Min(first + band.capacity(), rows.end)};
    if (!p.is_max) {
      band.Pool<Fold::kSum>(some);
    } else if (!band.Pool<Fold::kQuickMax>(some)) {
      band.Pool<Fold::kExactMax>(some);
    }
  }
}

// The fold of a whole plane. A quick maximum is NaN if it must be computed again.
template <Fold kFold>
PHI_INLINE float WholePlane(const float* x, const RowEnd& end) {
  const auto combine = [](Vector a, Vector b) { return Combine<kFold>(a, b); };
  Vector witness = Load(x + end.last);
  Vector total = kFold == Fold::kSum ? end.OnlyNew(witness) : witness;
  const int64_t groups = end.whole / (4 * kLanes);
  if (groups > 0) {
    const Window<kFold, 4> window(x, groups, 4 * kLanes, 1, 0, witness);
    const Vector* four = window.totals;
    total = combine(total, combine(combine(four[0], four[1]), combine(four[2], four[3])));
  }
  for (int64_t i = groups * 4 * kLanes; i < end.whole; i += kLanes) {
    total = combine(total, Load(x + i));
    witness += Load(x + i);
  }
  if (kFold == Fold::kQuickMax && HasNaN(witness)) return __builtin_nanf("");
  return Across(total, combine)[0];
}

void WholePlanes(const Pooling& p, Range planes) {
  const int64_t size = p.height * p.width;
  const float divisor = p.rows->divisor * p.columns->divisor;
  const RowEnd end(size);
  for (int64_t plane = planes.begin; plane < planes.end; ++plane) {
    const float* x = p.image + plane * size;
    if (p.is_max) {
      const float quick = WholePlane<Fold::kQuickMax>(x, end);
      p.result[plane] = quick == quick ? quick : WholePlane<Fold::kExactMax>(x, end);
    } else {
      p.result[plane] = WholePlane<Fold::kSum>(x, end) / divisor;
    }
  }
}

}  // namespace
}  // namespace phi::simd
