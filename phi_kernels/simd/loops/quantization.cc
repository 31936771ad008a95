// Compiled without contraction: a fused multiply-add rounds once where two operations round twice.
#include "simd/loops/vector.h"

namespace phi::simd {
namespace {

template <typename T>
PHI_INLINE T Within(T value, T low, T high) {
  const T raised = value < low ? low : value;
  return high < raised ? high : raised;
}

template <typename T>
void Quantize(const float* x, int64_t count, float before, float scale, float after,
              T* __restrict out) {
  // Adding this rounds half to even, and leaves the integer in the low bits.
  constexpr float kRounder = 0x1.8p23f;
  constexpr int32_t kLowest = __builtin_bit_cast(int32_t, kRounder) + (T(-1) < 0 ? INT8_MIN : 0);
  for (int64_t i = 0; i < count; ++i) {
    const float value = (x[i] - before) * scale + after;
    const int32_t bits =
        Within(__builtin_bit_cast(int32_t, value + kRounder), kLowest, kLowest + UINT8_MAX);
    out[i] = static_cast<T>(bits & -int32_t{value == value});
  }
}

template <typename T>
bool ExtractDigit(const T* x, int64_t count, Digit digit, uint8_t* __restrict out) {
  const int16_t sign = digit.sign, shift = digit.shift & 7, mask = digit.mask;
  uint8_t any = 0;
  for (int64_t i = 0; i < count; ++i) {
    const int16_t value = x[i] * sign;
    const uint8_t magnitude = value < 0 ? int16_t{0} : value;
    any |= out[i] = magnitude >> shift & mask;
  }
  return any != 0;
}

void MapAsFloats(double* x, int64_t count, float before, float scale, float after) {
  for (int64_t i = 0; i < count; ++i) x[i] = (static_cast<float>(x[i]) - before) * scale + after;
}

void Map(double* x, int64_t count, double before, double multiplier, double divisor, double after) {
  for (int64_t i = 0; i < count; ++i) x[i] = (x[i] - before) * multiplier / divisor + after;
}

void DivideAndAdd(double* __restrict x, int64_t count, const double* divisors,
                  const double* biases) {
  for (int64_t i = 0; i < count; ++i) x[i] = x[i] / divisors[i] + biases[i];
}

void AddDivided(double* __restrict x, int64_t count, const double* terms, double divisor) {
  for (int64_t i = 0; i < count; ++i) x[i] += terms[i] / divisor;
}

void ClampAll(double* x, int64_t count, double low, double high) {
  for (int64_t i = 0; i < count; ++i) x[i] = Within(x[i], low, high);
}

void Multiply(double* x, int64_t count, double factor) {
  for (int64_t i = 0; i < count; ++i) x[i] *= factor;
}

void AddTimes(int32_t* __restrict x, int64_t count, const int32_t* terms, int32_t factor) {
  for (int64_t i = 0; i < count; ++i) x[i] += factor * terms[i];
}

uint32_t MagnitudeBits(const int32_t* x, int64_t count) {
  uint32_t bits = 0;
  for (int64_t i = 0; i < count; ++i) bits |= __builtin_abs(x[i]);
  return bits;
}

}  // namespace

const QuantizationLoops PHI_SIMD_ISA::kQuantizationLoops = {
    .int8 = {Quantize<int8_t>, ExtractDigit<int8_t>},
    .uint8 = {Quantize<uint8_t>, ExtractDigit<uint8_t>},
    .map_as_floats = MapAsFloats,
    .map = Map,
    .divide_and_add = DivideAndAdd,
    .add_divided = AddDivided,
    .clamp = ClampAll,
    .multiply = Multiply,
    .add_times = AddTimes,
    .magnitude_bits = MagnitudeBits,
};

}  // namespace phi::simd
