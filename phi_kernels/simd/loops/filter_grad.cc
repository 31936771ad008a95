// The forward algorithm is linear in the filter, so its gradient applies the transposes of the
// result's and the filter's transforms, around products that are summed over the tiles.
#include "simd/loops/filter_grad_guard.h"

namespace phi::simd {
namespace {

constexpr int kSide = F4::kSide, kPoints = FilterGradLoops::kPoints;
constexpr float a = F4::a, b = F4::b, aa = F4::aa, bb = F4::bb;

PHI_INLINE void ResultTransposed(const Vector (&y)[4], Vector (&m)[kSide]) {
  const Vector even_a = y[0] + aa * y[2], odd_a = y[1] + aa * y[3];
  const Vector even_b = y[0] + bb * y[2], odd_b = y[1] + bb * y[3];
  m[0] = y[0];
  m[1] = even_a + a * odd_a, m[2] = even_a - a * odd_a;
  m[3] = even_b + b * odd_b, m[4] = even_b - b * odd_b;
  m[5] = y[3];
}

constexpr float at_zero = 1 / (aa * bb), at_a = 1 / (2 * aa * (aa - bb)),
                at_b = 1 / (2 * bb * (bb - aa));
// Each point's largest factor in a tap.
constexpr float kGain[kSide] = {at_zero, -at_a, -at_a, at_b * bb, at_b * bb, 1};

PHI_INLINE void FilterTransposed(const Vector (&u)[kSide], Vector (&g)[3]) {
  const Vector even_a = u[1] + u[2], even_b = u[3] + u[4];
  g[0] = at_zero * u[0] + at_a * even_a + at_b * even_b;
  g[1] = at_a * a * (u[1] - u[2]) + at_b * b * (u[3] - u[4]);
  g[2] = u[5] + at_a * aa * even_a + at_b * bb * even_b;
}

template <int kFrom, void (*kTransform)(const Vector (&)[kFrom], Vector (&)[kSide])>
void Transform(const TiledImage& image, Range tiles, int64_t first, TileValues values) {
  const int64_t point_size = values.capacity * kPanelWidth;
  const int64_t padded = (image.channels + kPanelWidth - 1) / kPanelWidth * kPanelWidth;
  for (int64_t tile = tiles.begin; tile < tiles.end; ++tile) {
    const int64_t row = tile / image.tiles_across, sample = row / image.tiles_down;
    const int64_t top = row % image.tiles_down * F4::kTile - image.pad_top;
    const int64_t left = tile % image.tiles_across * F4::kTile - image.pad_left;
    const float* pixels[kFrom][kFrom];  // Null outside the image.
    for (int i = 0; i < kFrom; ++i) {
      for (int j = 0; j < kFrom; ++j) {
        const int64_t y = top + i, x = left + j;
        const bool inside = y >= 0 && y < image.height && x >= 0 && x < image.width;
        const int64_t pixel = (sample * image.height + y) * image.width + x;
        pixels[i][j] = inside ? image.data + pixel * image.channels : nullptr;
      }
    }
    for (int64_t c = 0; c < padded; c += kLanes) {
      float* to = values.data + c / kPanelWidth * kPoints * point_size +
                  (tile - first) * kPanelWidth + c % kPanelWidth;
      const auto write = [&](int y, int x, Vector value) {
        Store(to + (y * kSide + x) * point_size, value);
      };
      const int64_t count = image.channels - c;
      if (count >= kLanes) {
        TransformTile<kFrom, kSide, kTransform>(
            [&](int y, int x) { return pixels[y][x] ? Load(pixels[y][x] + c) : Vector{}; }, write);
      } else {
        TransformTile<kFrom, kSide, kTransform>(
            [&](int y, int x) {
              return pixels[y][x] && count > 0 ? LoadSome(pixels[y][x] + c, count) : Vector{};
            },
            write);
      }
    }
  }
}

// `sums` is [output channel, input channel]. The next point's values are fetched meanwhile.
template <int kHeight>
PHI_INLINE void SumProducts(const float* input, const float* out_grad, int64_t count,
                            const float* ahead, float* sums) {
  Vector totals[kHeight][kPanelVectors] = {};
#pragma GCC unroll 2
  for (int64_t at = 0; at < count * kPanelWidth; at += kPanelWidth) {
    __builtin_prefetch(ahead + at);
    Vector values[kPanelVectors];
    PHI_UNROLL for (int j = 0; j < kPanelVectors; ++j) values[j] = Load(input + at + j * kLanes);
    PHI_UNROLL for (int i = 0; i < kHeight; ++i) {
      const Vector factor = Splat(out_grad[at + i]);
      PHI_UNROLL for (int j = 0; j < kPanelVectors; ++j) totals[i][j] += factor * values[j];
    }
  }
  PHI_UNROLL for (int i = 0; i < kHeight; ++i) {
    PHI_UNROLL for (int j = 0; j < kPanelVectors; ++j) {
      Store(sums + i * kPanelWidth + j * kLanes, totals[i][j]);
    }
  }
}

void Multiply(TileValues input, TileValues out_grad, int64_t count, bool adds, float* taps) {
  // 16 output channels at a time. One more row keeps the points out of each other's cache sets.
  constexpr int kOutputs = 16, kPointSize = (kOutputs + 1) * kPanelWidth;
  alignas(64) float sums[kPoints * kPointSize];
  const int64_t step = input.capacity * kPanelWidth;
  for (int first = 0; first < kPanelWidth; first += kOutputs) {
    for (int point = 0; point < kPoints; ++point) {
      const float *x = input.data + point * step, *dy = out_grad.data + point * step + first;
      const int64_t next = point + 1 < kPoints ? step : 0;
      float* to = sums + point * kPointSize;
      SumProducts<6>(x, dy, count, x + next, to);
      SumProducts<5>(x, dy + 6, count, dy + next, to + 6 * kPanelWidth);
      SumProducts<5>(x, dy + 11, count, x, to + 11 * kPanelWidth);
    }
    for (int output = 0; output < kOutputs; ++output) {
      for (int c = 0; c < kPanelWidth; c += kLanes) {
        const float* from = sums + output * kPanelWidth + c;
        float* own = taps + (first + output) * FilterGradLoops::kPlanes * kPanelWidth + c;
        const auto write = [&](int plane, Vector value) __attribute__((always_inline)) {
          Store(own + plane * kPanelWidth, adds ? value + Load(own + plane * kPanelWidth) : value);
        };
        write(kTaps, TransformSums<kSide, 3, FilterTransposed>(
                         from, kPointSize, kGain,
                         [&](int y, int x, Vector value) { write(y * 3 + x, value); }));
      }
    }
  }
}

}  // namespace

const FilterGradLoops PHI_SIMD_ISA::kFilterGradLoops = {
    .panel_width = kPanelWidth,
    .transform_input = Transform<kSide, F4::Image>,
    .transform_out_grad = Transform<F4::kTile, ResultTransposed>,
    .multiply = Multiply,
    .measure = Measure,
    .find_suspects = FindSuspects,
    .to_planes = ToPlanes,
    .add_products = AddProducts,
};

}  // namespace phi::simd
