// The processor's maximum drops NaN, and one that keeps it takes three times as long. So the
// elements are also added up, on units that would be idle, and a piece of the result whose sum is
// NaN is computed again with the slow maximum.
#include "simd/loops/lanes.h"
#include "simd/pool_loops.h"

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

// Folds kCount adjacent vectors over a window of `rows` by `columns` places.
template <Fold kFold, int kCount>
struct Window {
  PHI_INLINE Window(const float* from, int64_t rows, int64_t row_step, int64_t columns,
                    int64_t column_step, Vector& witness) {
    Vector sums[kCount] = {};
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
  for (; at < range.end; at += kLanes) visit.template operator()<1>(Least(at, range.end - kLanes));
}

// One row of a channels-last result. False if it must be computed again.
template <Fold kFold>
bool PixelRow(const Pooling& p, int64_t row, Range channels) {
  const Span ys = p.rows[row % p.result_height];
  const int64_t step = p.channels, row_step = p.width * step, rows = ys.end - ys.begin;
  const float* top = p.image + (row / p.result_height * p.height + ys.begin) * row_step;
  float* out = p.result + row * p.result_width * step;
  Vector witness = {};
  for (int64_t x = 0; x < p.result_width; ++x, out += step) {
    const Span xs = p.columns[x];
    const float* corner = top + xs.begin * step;
    const float divisor = ys.divisor * xs.divisor;
    ForEachGroup(channels, [&]<int kCount>(int64_t c) __attribute__((always_inline)) {
      const Window<kFold, kCount> window(corner + c, rows, row_step, xs.end - xs.begin, step,
                                         witness);
      PHI_UNROLL for (int v = 0; v < kCount; ++v) {
        Store(out + c + v * kLanes,
              kFold == Fold::kSum ? window.totals[v] / divisor : window.totals[v]);
      }
    });
  }
  return !HasNaN(witness);
}

// The same for the usual square windows, where all their rows are in the image. Each column is
// folded once for all the windows that hold it.
template <Fold kFold, int kTaps, int kStride>
bool SlidingRow(const Pooling& given, int64_t row, Range channels) {
  const Pooling p = given;  // A copy, which no store can be taken to change.
  const Span ys = p.rows[row % p.result_height];
  const int64_t step = p.channels, row_step = p.width * step;
  const float* top = p.image + (row / p.result_height * p.height + ys.begin) * row_step;
  float* const out = p.result + row * p.result_width * step;
  Vector witnesses[2] = {};
  ForEachGroup(channels, [&]<int kCount>(int64_t c) __attribute__((always_inline)) {
    Vector columns[kTaps][kCount];
    int64_t x = -p.pad_left;
    const auto fold_column = [&](Vector(&column)[kCount]) __attribute__((always_inline)) {
      if (x >= 0 && x < p.width) [[likely]] {
        const float* from = top + x * step + c;
        PHI_UNROLL for (int v = 0; v < kCount; ++v) {
          Vector sum = column[v] = LoadOnce(from + v * kLanes);
          PHI_UNROLL for (int y = 1; y < kTaps; ++y) {
            const Vector value = LoadOnce(from + y * row_step + v * kLanes);
            column[v] = Combine<kFold>(column[v], value);
            sum += value;
          }
          if (kFold == Fold::kQuickMax) witnesses[v % 2] += sum;
        }
      } else {
        PHI_UNROLL for (int v = 0; v < kCount; ++v) column[v] = Splat(kIdentity<kFold>);
      }
      ++x;
    };
    PHI_UNROLL for (int tap = 0; tap < kTaps - kStride; ++tap) fold_column(columns[tap]);
    for (int64_t index = 0; index < p.result_width; ++index) {
      PHI_UNROLL for (int tap = kTaps - kStride; tap < kTaps; ++tap) fold_column(columns[tap]);
      const float divisor = ys.divisor * p.columns[index].divisor;
      PHI_UNROLL for (int v = 0; v < kCount; ++v) {
        Vector total = columns[0][v];
        PHI_UNROLL for (int tap = 1; tap < kTaps; ++tap) {
          total = Combine<kFold>(total, columns[tap][v]);
          if (tap >= kStride) columns[tap - kStride][v] = columns[tap][v];
        }
        Store(out + index * step + c + v * kLanes, kFold == Fold::kSum ? total / divisor : total);
      }
    }
  });
  return !HasNaN(witnesses[0] + witnesses[1]);
}

template <Fold kFold>
bool BestRow(const Pooling& p, int64_t row, Range channels) {
  const Span ys = p.rows[row % p.result_height];
  if (ys.end - ys.begin != p.window_width) return PixelRow<kFold>(p, row, channels);
  if (p.window_width == 3 && p.stride_x == 1) return SlidingRow<kFold, 3, 1>(p, row, channels);
  if (p.window_width == 3 && p.stride_x == 2) return SlidingRow<kFold, 3, 2>(p, row, channels);
  if (p.window_width == 2 && p.stride_x == 1) return SlidingRow<kFold, 2, 1>(p, row, channels);
  return PixelRow<kFold>(p, row, channels);
}

// The same for a result row of one average, as in global pooling, and whole vectors of channels.
// It adds up one image row at a time, and so reads memory nearly in order.
void LoneAverage(const Pooling& p, int64_t row, Range channels) {
  const Span ys = p.rows[row % p.result_height], xs = p.columns[0];
  const int64_t step = p.channels;
  float* out = p.result + row * step;
  Vector unused;
  for (int64_t y = ys.begin; y < ys.end; ++y) {
    const float* first =
        p.image + ((row / p.result_height * p.height + y) * p.width + xs.begin) * step;
    ForEachGroup(channels, [&]<int kCount>(int64_t c) __attribute__((always_inline)) {
      const Window<Fold::kSum, kCount> window(first + c, 1, 0, xs.end - xs.begin, step, unused);
      PHI_UNROLL for (int v = 0; v < kCount; ++v) {
        float* at = out + c + v * kLanes;
        Store(at, y == ys.begin ? window.totals[v] : window.totals[v] + Load(at));
      }
    });
  }
  const float divisor = ys.divisor * xs.divisor;
  for (int64_t c = channels.begin; c < channels.end; c += kLanes) {
    Store(out + c, Load(out + c) / divisor);
  }
}

// The same for fewer channels than a vector holds.
template <Fold kFold>
void NarrowPixelRow(const Pooling& p, int64_t row, Range channels) {
  const Span ys = p.rows[row % p.result_height];
  const float* image = p.image + row / p.result_height * p.height * p.width * p.channels;
  for (int64_t column = 0; column < p.result_width; ++column) {
    const Span xs = p.columns[column];
    for (int64_t c = channels.begin; c < channels.end; ++c) {
      float total = kIdentity<kFold>;
      for (int64_t y = ys.begin; y < ys.end; ++y) {
        for (int64_t x = xs.begin; x < xs.end; ++x) {
          total = Combine<kFold>(total, image[(y * p.width + x) * p.channels + c]);
        }
      }
      p.result[(row * p.result_width + column) * p.channels + c] =
          kFold == Fold::kSum ? total / (ys.divisor * xs.divisor) : total;
    }
  }
}

void Pixels(const Pooling& p, Range rows, Range channels) {
  for (int64_t row = rows.begin; row < rows.end; ++row) {
    if (channels.end - channels.begin < kLanes) {
      (p.is_max ? NarrowPixelRow<Fold::kExactMax> : NarrowPixelRow<Fold::kSum>)(p, row, channels);
    } else if (!p.is_max && p.result_width == 1 && (channels.end - channels.begin) % kLanes == 0) {
      LoneAverage(p, row, channels);
    } else if (!p.is_max) {
      BestRow<Fold::kSum>(p, row, channels);
    } else if (!BestRow<Fold::kQuickMax>(p, row, channels)) {
      PixelRow<Fold::kExactMax>(p, row, channels);
    }
  }
}

// Row-major images are pooled down their columns into a band of padded lines, and then along those.
class Band {
 public:
  Band(const Pooling& p, int64_t most_rows)
      : p_(p),
        line_(Most(p.pad_left + p.width, (p.result_width - 1) * p.stride_x + p.window_width)),
        capacity_(Least(most_rows, kWidestPlane / line_)) {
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
        for (int64_t i = 1; i < window_width; ++i) {
          total = Combine<kFold>(total, Load(from + i));
          if (kStride == 2) next = Combine<kFold>(next, Load(from + i + kLanes));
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
        float total = from[0];
        for (int64_t i = 1; i < p_.window_width; ++i) total = Combine<kFold>(total, from[i]);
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

void Planes(const Pooling& p, Range rows) {
  Band band(p, rows.end - rows.begin);
  for (int64_t first = rows.begin; first < rows.end; first += band.capacity()) {
    const Range some = {first, Least(first + band.capacity(), rows.end)};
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

const PoolLoops PHI_SIMD_ISA::kPoolLoops = {
    .lanes = kLanes,
    .pixels = Pixels,
    .planes = Planes,
    .whole_planes = WholePlanes,
};

}  // namespace phi::simd
