#include "simd/loops/vector.h"

namespace phi::simd {
namespace {

// In float64, as for the gradient of a large enlargement.
void MixManyRows(const WeightedSource* first, const WeightedSource* end, const float* in,
                 int64_t inner, float* out) {
  constexpr int64_t kColumns = 256;
  double sums[kColumns];
  for (int64_t column = 0; column < inner; column += kColumns) {
    const int64_t width = Min(kColumns, inner - column);
    for (int64_t j = 0; j < width; ++j) sums[j] = 0;
    for (const WeightedSource* tap = first; tap < end; ++tap) {
      const float* row = in + tap->source * inner + column;
      for (int64_t j = 0; j < width; ++j) sums[j] += tap->weight * row[j];
    }
    for (int64_t j = 0; j < width; ++j) out[column + j] = sums[j];
  }
}

// Adds up to two taps at a time, so that a linear filter writes each element once.
PHI_INLINE void MixRows(const WeightedSource* tap, const WeightedSource* end, const float* in,
                        int64_t inner, float* __restrict out) {
  constexpr int64_t kLongestFloat32Sum = 32;
  if (end - tap > kLongestFloat32Sum) return MixManyRows(tap, end, in, inner, out);
  if (end - tap >= 2) {
    const float *a = in + tap[0].source * inner, *b = in + tap[1].source * inner;
    const float u = tap[0].weight, v = tap[1].weight;
    for (int64_t j = 0; j < inner; ++j) out[j] = u * a[j] + v * b[j];
    tap += 2;
  } else {
    for (int64_t j = 0; j < inner; ++j) out[j] = 0;
  }
  for (; tap < end; ++tap) {
    const float *a = in + tap->source * inner, u = tap->weight;
    for (int64_t j = 0; j < inner; ++j) out[j] += u * a[j];
  }
}

void Mix(const WeightedSource* taps, const int64_t* starts, Range rows, const float* in,
         int64_t inner, float* out) {
  if (inner > 1) {
    for (int64_t i = rows.begin; i < rows.end; ++i) {
      MixRows(taps + starts[i], taps + starts[i + 1], in, inner, out + i * inner);
    }
    return;
  }
  for (int64_t i = rows.begin; i < rows.end; ++i) {
    const WeightedSource *t = taps + starts[i], *end = taps + starts[i + 1];
    if (end - t == 2) [[likely]] {
      out[i] = t[0].weight * in[t[0].source] + t[1].weight * in[t[1].source];
      continue;
    }
    double sum = 0;
    for (; t < end; ++t) sum += t->weight * in[t->source];
    out[i] = sum;
  }
}

}  // namespace

const ResampleLoops PHI_SIMD_ISA::kResampleLoops = {Mix};

}  // namespace phi::simd
