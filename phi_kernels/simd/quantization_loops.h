// The inner loops of quantization by Paddle's scales, on raw memory. They round after every
// operation, so their results are the same on every CPU.
#pragma once

#include <cstdint>

namespace phi::simd {

template <typename T>
struct ByteLoops {
  // (x - before) * scale + after, rounded half to even. It saturates, and NaN becomes 0.
  void (*quantize)(const float* x, int64_t count, float before, float scale, float after, T* out);
};

struct QuantizationLoops {
  ByteLoops<int8_t> int8;
  ByteLoops<uint8_t> uint8;

  // These change `x` in place.

  // (x - before) * scale + after, in float32.
  void (*map_as_floats)(double* x, int64_t count, float before, float scale, float after);
  // (x - before) * multiplier / divisor + after.
  void (*map)(double* x, int64_t count, double before, double multiplier, double divisor,
              double after);
};

}  // namespace phi::simd
