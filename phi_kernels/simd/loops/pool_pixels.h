// Pooling of channels-last images. A vector holds neighbouring channels of one pixel, so each lane
// folds its own window, and no lanes are combined.
#pragma once

#include "simd/loops/pool_folds.h"

namespace phi::simd {
namespace {

// Whether an image is too large for the second-level cache.
PHI_INLINE bool IsLarge(const Pooling& p) { return p.height * p.width * p.channels > 1 << 18; }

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
  const bool prefetches = kStride == 1 && IsLarge(p);
  Vector witnesses[2] = {};
  ForEachGroup(channels, [&]<int kCount>(int64_t c) __attribute__((always_inline)) {
    Vector columns[kTaps][kCount];
    int64_t x = -p.pad_left;
    const auto fold_column = [&](Vector(&column)[kCount]) __attribute__((always_inline)) {
      if (x >= 0 && x < p.width) [[likely]] {
        const float* from = top + x * step + c;
        if (prefetches) {  // Only the last row is new.
          int64_t image = (kTaps - 1) * row_step + 6 * step, result = (x + 5) * step + c;
          PrefetchRun<kCount * kLanes>(from, image), PrefetchRun<kCount * kLanes>(out, result);
        }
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
  // Sliding passes over the row once for each group of channels. If windows share few columns, or
  // each load brings a whole cache line, reading a large image in order matters more.
  const bool reads_in_order =
      (p.stride_x > 1 || kLanes == 16) && channels.end - channels.begin > 4 * kLanes && IsLarge(p);
  if (ys.end - ys.begin != p.window_width || reads_in_order)
    return PixelRow<kFold>(p, row, channels);
  if (p.window_width == 3 && p.stride_x == 1) return SlidingRow<kFold, 3, 1>(p, row, channels);
  if (p.window_width == 3 && p.stride_x == 2) return SlidingRow<kFold, 3, 2>(p, row, channels);
  if (p.window_width == 2 && p.stride_x == 1) return SlidingRow<kFold, 2, 1>(p, row, channels);
  return PixelRow<kFold>(p, row, channels);
}

// The sums over `ys` for a result row of one average, and whole vectors of channels. It adds up one
// image row at a time, and so reads memory nearly in order.
void SumRows(const Pooling& p, int64_t row, Range ys, Range channels) {
  const Span xs = p.columns[0];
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
}

// Such a row, as in global pooling.
void LoneAverage(const Pooling& p, int64_t row, Range channels) {
  constexpr int64_t kStrip = 512;
  const Span ys = p.rows[row % p.result_height];
  float* out = p.result + row * p.channels;
  if (ys.end - ys.begin <= kRun) {
    SumRows(p, row, {ys.begin, ys.end}, channels);
  } else {
    for (int64_t first = channels.begin; first < channels.end; first += kStrip) {
      const int64_t count = Min(kStrip, channels.end - first) / kLanes;
      WideSum sums[kStrip / kLanes] = {};
      for (int64_t y = ys.begin; y < ys.end; y += kRun) {
        SumRows(p, row, {y, Min(y + kRun, ys.end)}, {first, first + count * kLanes});
        for (int64_t v = 0; v < count; ++v) sums[v].Add(Load(out + first + v * kLanes));
      }
      for (int64_t v = 0; v < count; ++v) Store(out + first + v * kLanes, sums[v].Rounded());
    }
  }
  const float divisor = ys.divisor * p.columns[0].divisor;
  for (int64_t c = channels.begin; c < channels.end; c += kLanes) {
    Store(out + c, Load(out + c) / divisor);
  }
}

// A row of fewer channels than a vector holds.
template <Fold kFold>
void NarrowPixelRow(const Pooling& p, int64_t row, Range channels) {
  const Span ys = p.rows[row % p.result_height];
  const float* image = p.image + row / p.result_height * p.height * p.width * p.channels;
  for (int64_t column = 0; column < p.result_width; ++column) {
    const Span xs = p.columns[column];
    for (int64_t c = channels.begin; c < channels.end; ++c) {
      Total<kFold> total = kIdentity<kFold>;
      for (int64_t y = ys.begin; y < ys.end; ++y) {
        for (int64_t x = xs.begin; x < xs.end; ++x) {
          total = Combine<kFold, Total<kFold>>(total, image[(y * p.width + x) * p.channels + c]);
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

}  // namespace
}  // namespace phi::simd
