// Vectors run along `inner`, with a total for each column, or along the line itself if inner is 1.
#include "simd/loops/folds.h"

namespace phi::simd {
namespace {

struct Sum {
  using Total = double;
  static constexpr Total kIdentity = 0;
  PHI_INLINE Total operator()(Total a, Total b) const { return a + b; }
};

struct Maximum {
  using Total = float;
  static constexpr Total kIdentity = -__builtin_inff();
  PHI_INLINE Total operator()(Total a, Total b) const { return (b > a) | (b != b) ? b : a; }
};

struct Minimum {
  using Total = float;
  static constexpr Total kIdentity = __builtin_inff();
  PHI_INLINE Total operator()(Total a, Total b) const { return (b < a) | (b != b) ? b : a; }
};

template <typename Combine, typename Total = typename Combine::Total>
void Run(const MiddleAxis& axis, Range tasks, const float* x, Total divisor, Total* partials,
         float* out) {
  const auto [outer, length, inner, piece, pieces, strips] = axis;
  constexpr Combine combine;
  Total totals[kStripColumns];
  for (int64_t task = tasks.begin; task < tasks.end; ++task) {
    const int64_t row = strips > 1 ? task / strips : task;
    const int64_t first = (task - row * strips) * kStripColumns;
    const int64_t line = pieces > 1 ? row / pieces : row, start = (row - line * pieces) * piece;
    const int64_t count = Min(piece, length - start), width = Min(kStripColumns, inner - first);
    const float* terms = x + (line * length + start) * inner + first;
    if (inner == 1) {
      totals[0] = Fold(count, Combine::kIdentity, [=](int64_t i) { return terms[i]; }, combine);
    } else {
      for (int64_t j = 0; j < width; ++j) totals[j] = Combine::kIdentity;
      for (int64_t i = 0; i < count; ++i, terms += inner) {
        for (int64_t j = 0; j < width; ++j) totals[j] = combine(totals[j], terms[j]);
      }
    }
    if (pieces > 1) {
      for (int64_t j = 0; j < width; ++j) partials[row * inner + first + j] = totals[j];
    } else {
      for (int64_t j = 0; j < width; ++j) out[row * inner + first + j] = totals[j] / divisor;
    }
  }
}

template <typename Combine, typename Total = typename Combine::Total>
void JoinPieces(const MiddleAxis& axis, Total divisor, Total* partials, float* out) {
  const int64_t inner = axis.inner;
  for (int64_t line = 0; line < axis.outer; ++line) {
    Total* totals = partials + line * axis.pieces * inner;
    for (int64_t p = 1; p < axis.pieces; ++p) {
      for (int64_t j = 0; j < inner; ++j) totals[j] = Combine()(totals[j], totals[p * inner + j]);
    }
    for (int64_t j = 0; j < inner; ++j) out[line * inner + j] = totals[j] / divisor;
  }
}

template <typename T>
void Add(const T* pixel, double* __restrict sums, int64_t channels) {
  for (int64_t c = 0; c < channels; ++c) sums[c] += pixel[c];
}

void Divide(double* sums, int64_t count, double divisor) {
  for (int64_t i = 0; i < count; ++i) sums[i] /= divisor;
}

bool AnyNotAbove(const float* values, int64_t count, float limit) {
  // No early exit, and many flags, so that no vector waits for the one before.
  constexpr int kFlags = 64;
  int flags[kFlags] = {};
  int64_t i = 0;
  for (; i + kFlags <= count; i += kFlags) {
    for (int lane = 0; lane < kFlags; ++lane) flags[lane] |= -int{!(values[i + lane] > limit)};
  }
  int any = 0;
  for (int flag : flags) any |= flag;
  for (; i < count; ++i) any |= !(values[i] > limit);
  return any;
}

void ReplaceLowest(float* maxima, int64_t count, float lowest) {
  for (int64_t i = 0; i < count; ++i) maxima[i] = maxima[i] == -__FLT_MAX__ ? lowest : maxima[i];
}

}  // namespace

const ReductionLoops PHI_SIMD_ISA::kReductionLoops = {
    .sum = {Run<Sum>, JoinPieces<Sum>},
    .max = {Run<Maximum>, JoinPieces<Maximum>},
    .min = {Run<Minimum>, JoinPieces<Minimum>},
    .add_int8_pixel = Add<int8_t>,
    .add_uint8_pixel = Add<uint8_t>,
    .add_float_pixel = Add<float>,
    .divide = Divide,
    .any_not_above = AnyNotAbove,
    .replace_lowest = ReplaceLowest,
};

}  // namespace phi::simd
