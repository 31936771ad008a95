// The 16-bit floats, as storage types: arithmetic on them happens in float.
#pragma once

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>
#include <limits>

#include "phi/core/abi.h"

namespace phi::inline rt {

template <int kMantissaBits>
class Float16Bits {
 public:
  Float16Bits() = default;

  // Rounds to nearest, ties to even.
  explicit Float16Bits(double value) : bits_(std::signbit(value) ? kSign : 0) {
    const double magnitude = std::fabs(value);
    if (magnitude < PowerOfTwo(1 - kBias)) {
      // Adding 2^52 leaves the rounded number of smallest steps in the low bits.
      bits_ |= static_cast<uint16_t>(std::bit_cast<uint64_t>(magnitude / kSmallest + 0x1p52));
    } else if (magnitude < PowerOfTwo(kBias + 1)) {
      constexpr int kDropped = 52 - kMantissaBits;
      const uint64_t wide = std::bit_cast<uint64_t>(magnitude) - (uint64_t{1023 - kBias} << 52);
      // A carry from rounding adds to the exponent field, and may make it infinite.
      bits_ |= (wide + (uint64_t{1} << (kDropped - 1)) - 1 + (wide >> kDropped & 1)) >> kDropped;
    } else {
      bits_ |= std::isnan(value) ? kInfinity | kImplicitOne / 2 : kInfinity;
    }
  }

  operator float() const {
    if constexpr (kBias == 127) return std::bit_cast<float>(uint32_t{bits_} << 16);
    const uint32_t rest = bits_ & ~kSign, shifted = rest << (23 - kMantissaBits);
    uint32_t wide = rest >= kInfinity ? shifted | 0x7f800000 : shifted + ((127 - kBias) << 23);
    if (rest < kImplicitOne) wide = std::bit_cast<uint32_t>(static_cast<float>(rest * kSmallest));
    return std::bit_cast<float>(wide | static_cast<uint32_t>(bits_ & kSign) << 16);
  }

 private:
  static constexpr double PowerOfTwo(int exponent) {
    return std::bit_cast<double>(static_cast<uint64_t>(exponent + 1023) << 52);
  }

  static constexpr int kSign = 0x8000;
  static constexpr int kImplicitOne = 1 << kMantissaBits;
  static constexpr int kInfinity = kSign - kImplicitOne;
  static constexpr int kBias = (1 << (14 - kMantissaBits)) - 1;
  static constexpr double kSmallest = PowerOfTwo(1 - kBias - kMantissaBits);

  uint16_t bits_;
};

using float16 = Float16Bits<10>;
using bfloat16 = Float16Bits<7>;

}  // namespace phi::inline rt
