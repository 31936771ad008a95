#include "simd/loops/folds.h"

namespace phi::simd {
namespace {

template <typename Term>
PHI_INLINE double Sum(int64_t count, Term term) {
  return Fold(count, 0.0, term, [](double a, double b) { return a + b; });
}

void ScaleAndMask(float* row, int64_t length, float scale, const float* mask, int64_t mask_step) {
  if (mask_step == 1) {
    for (int64_t i = 0; i < length; ++i) row[i] = row[i] * scale + mask[i];
  } else {
    const float added = *mask;
    for (int64_t i = 0; i < length; ++i) row[i] = row[i] * scale + added;
  }
}

void SubtractLargest(Range rows, int64_t length, const float* x, float* distances) {
  for (int64_t at = rows.begin * length; at < rows.end * length; at += length) {
    const auto value = [=](int64_t i) { return x[at + i]; };
    const float largest =
        Fold(length, -__builtin_inff(), value, [](float a, float b) { return Larger(b, a); });
    for (int64_t i = at; i < at + length; ++i) distances[i] = x[i] - largest;
  }
}

void DivideBySum(Range rows, int64_t length, float* terms) {
  for (int64_t at = rows.begin * length; at < rows.end * length; at += length) {
    const float inverse = 1 / Sum(length, [=](int64_t i) { return terms[at + i]; });
    for (int64_t i = at; i < at + length; ++i) terms[i] *= inverse;
  }
}

void SubtractLogSum(Range rows, int64_t length, const float* distances, float* terms) {
  for (int64_t at = rows.begin * length; at < rows.end * length; at += length) {
    // The largest term is 1, beside which small ones would lose their digits.
    int64_t top = at;
    while (top < at + length && terms[top] != 1) ++top;
    if (top < at + length) terms[top] = 0;
    const float log_sum = __builtin_log1p(Sum(length, [=](int64_t i) { return terms[at + i]; }));
    for (int64_t i = at; i < at + length; ++i) terms[i] = distances[i] - log_sum;
  }
}

void Grad(Range rows, int64_t length, const float* y, const float* dy, float* dx) {
  for (int64_t at = rows.begin * length; at < rows.end * length; at += length) {
    const float dot = Sum(length, [=](int64_t i) { return y[at + i] * dy[at + i]; });
    for (int64_t i = at; i < at + length; ++i) dx[i] = y[i] * (dy[i] - dot);
  }
}

void LogGrad(Range rows, int64_t length, const float* dy, float* dx) {
  for (int64_t at = rows.begin * length; at < rows.end * length; at += length) {
    const float sum = Sum(length, [=](int64_t i) { return dy[at + i]; });
    for (int64_t i = at; i < at + length; ++i) dx[i] = dy[i] - dx[i] * sum;
  }
}

}  // namespace

const SoftmaxStepLoops PHI_SIMD_ISA::kSoftmaxStepLoops = {
    ScaleAndMask, SubtractLargest, DivideBySum, SubtractLogSum, Grad, LogGrad};

}  // namespace phi::simd
