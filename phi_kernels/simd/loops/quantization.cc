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

void MapAsFloats(double* x, int64_t count, float before, float scale, float after) {
  for (int64_t i = 0; i < count; ++i) x[i] = (static_cast<float>(x[i]) - before) * scale + after;
}

void Map(double* x, int64_t count, double before, double multiplier, double divisor, double after) {
  for (int64_t i = 0; i < count; ++i) x[i] = (x[i] - before) * multiplier / divisor + after;
}

}  // namespace

const QuantizationLoops PHI_SIMD_ISA::kQuantizationLoops = {
    .int8 = {Quantize<int8_t>},
    .uint8 = {Quantize<uint8_t>},
    .map_as_floats = MapAsFloats,
    .map = Map,
};

}  // namespace phi::simd
