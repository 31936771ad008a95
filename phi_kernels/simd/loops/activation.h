// The activations that a result can take before it is stored.
#pragma once

#include "simd/loops/exp.h"

namespace phi::simd {
namespace {

PHI_INLINE Vector Magnitude(Vector x) { return Vector(Integers(x) & 0x7fffffff); }

PHI_INLINE Vector Sigmoid(Vector x) {
  const Vector small = Exp(-Magnitude(x));
  return (x < 0 ? small : Splat(1)) / (1 + small);
}

// max(x, 0) - |x| P(Z > |x|), within 2e-7 before rounding.
PHI_INLINE Vector Gelu(Vector x) {
  // A fit of the tail's logarithm on [0, 6]. Beyond that, the tail is under 1e-9.
  const Vector size = Magnitude(x), t = size < 6 ? size : Vector{};
  const Vector high = 0.00782351525f + t * (-0.000689346773f + t * 2.38624968e-05f);
  const Vector log2_tail =
      -1 + t * (-1.15112185f + t * (-0.459041515f + t * (-0.0530276739f + t * high)));
  // A product in place of the maximum makes NaN of -inf, as the gelu operator does.
  return x * (x > 0 ? Splat(1) : Vector{}) - t * Exp2(log2_tail);
}

// These are short enough to be applied in registers.
PHI_INLINE Vector HardSwish(Vector x, Vector a, Vector b) {
  return x * Clamp(a * x + b, Vector{}, Splat(1));
}

// Not inline, since every size of block would get a copy.
[[gnu::noinline, maybe_unused]] void ActivateAll(const Finish& finish, Vector* values, int count) {
  const Vector a = Splat(finish.a), b = Splat(finish.b);
  const auto apply = [=](auto function) __attribute__((always_inline)) {
#pragma GCC unroll 2
    for (int i = 0; i < count; ++i) values[i] = function(values[i]);
  };
  switch (finish.kind) {
    case Finish::kNone:
      return;
    case Finish::kClamp:
      return apply([=](Vector x) { return Clamp(x, a, b); });
    case Finish::kHardSwish:
      return apply([=](Vector x) { return HardSwish(x, a, b); });
    case Finish::kHardSigmoid:
      return apply([=](Vector x) { return Clamp(a * x + b, Vector{}, Splat(1)); });
    case Finish::kLeakyRelu:
      return apply([=](Vector x) { return x < 0 ? a * x : x; });
    case Finish::kSigmoid:
      return apply([](Vector x) { return Sigmoid(x); });
    case Finish::kSwish:
      return apply([=](Vector x) { return x * Sigmoid(a * x); });
    case Finish::kGelu:
      return apply([](Vector x) { return Gelu(x); });
    case Finish::kGeluTanh:
      return apply([](Vector x) { return x * Sigmoid(x * (1.59576912f + 0.0713548163f * x * x)); });
  }
}

}  // namespace
}  // namespace phi::simd
