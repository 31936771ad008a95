// The inner loops of quantization and of exact integer sums, on raw memory. They round after every
// operation, so their results are the same on every CPU.
#pragma once

#include <cstdint>

namespace phi::simd {

// Some bits of the magnitudes of the elements of one sign.
struct Digit {
  int sign, shift, mask;
};

template <typename T>
struct ByteLoops {
  // (x - before) * scale + after, rounded half to even. It saturates, and NaN becomes 0.
  void (*quantize)(const float* x, int64_t count, float before, float scale, float after, T* out);
  // Returns whether any is not 0.
  bool (*extract_digit)(const T* x, int64_t count, Digit digit, uint8_t* out);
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
  // x / divisors + biases.
  void (*divide_and_add)(double* x, int64_t count, const double* divisors, const double* biases);
  // x + terms / divisor.
  void (*add_divided)(double* x, int64_t count, const double* terms, double divisor);
  // NaN stays NaN, and `high` wins over `low`.
  void (*clamp)(double* x, int64_t count, double low, double high);
  void (*multiply)(double* x, int64_t count, double factor);
  // x + terms * factor.
  void (*add_times)(int32_t* x, int64_t count, const int32_t* terms, int32_t factor);

  // The bitwise or of the magnitudes.
  uint32_t (*magnitude_bits)(const int32_t* x, int64_t count);
};

}  // namespace phi::simd
