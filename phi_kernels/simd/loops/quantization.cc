// Compiled without contraction: a fused multiply-add rounds once where two operations round twice.
#include "simd/loops/integer_vector.h"

namespace phi::simd {
namespace {

template <typename T>
void Quantize(const float* x, int64_t count, float before, float scale, float after, T* given) {
  // Adding this rounds half to even, and leaves the integer in the low bits.
  constexpr float kRounder = 0x1.8p23f, kLowest = T(-1) < 0 ? INT8_MIN : 0;
  const auto round = [&](Vector values) {
    values = (values - before) * scale + after;
    if (kLowest < 0) values = values == values ? values : Vector{};
    values = Smaller(Larger(values, Splat(kLowest)), Splat(kLowest + UINT8_MAX));
    return Integers(Bits(values + kRounder) << kFractionBits);
  };
  uint8_t* const out = reinterpret_cast<uint8_t*>(given);
  int64_t i = 0;
  for (; i + 4 * kLanes <= count; i += 4 * kLanes) {
    Integers fixed[4];
    PHI_UNROLL for (int j = 0; j < 4; ++j) fixed[j] = round(Load(x + i + j * kLanes));
    StoreWholeParts(out + i, fixed);
  }
  for (; i < count; i += kLanes) {
    StoreWholePartsUpTo(out + i, round(LoadUpTo(x + i, count - i)), count - i);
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
