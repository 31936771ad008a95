// The 16-bit floats, as storage types: arithmetic on them happens in float.
#pragma once

#include <algorithm>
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
    if (std::isnan(value)) {
      bits_ |= kInfinity | kImplicitOne / 2;
    } else if (magnitude >= std::ldexp(2.0, kBias)) {
      bits_ |= kInfinity;
    } else if (magnitude != 0) {
      const int exponent = std::max(std::ilogb(magnitude), 1 - kBias);
      const int steps =
          static_cast<int>(std::rint(std::ldexp(magnitude, kMantissaBits - exponent)));
      // The implicit one in `steps`, and any carry from rounding, add to the exponent field.
      bits_ |= (exponent + kBias - 1) * kImplicitOne + steps;
    }
  }

  operator float() const {
    const int field = (bits_ & kInfinity) >> kMantissaBits;
    const int mantissa = bits_ % kImplicitOne;
    float magnitude;
    if ((bits_ & kInfinity) == kInfinity) {
      magnitude = mantissa ? std::numeric_limits<float>::quiet_NaN()
                           : std::numeric_limits<float>::infinity();
    } else {
      magnitude = std::ldexp(static_cast<float>(field ? kImplicitOne + mantissa : mantissa),
                             std::max(field, 1) - kBias - kMantissaBits);
    }
    return bits_ & kSign ? -magnitude : magnitude;
  }

 private:
  static constexpr int kSign = 0x8000;
  static constexpr int kImplicitOne = 1 << kMantissaBits;
  static constexpr int kInfinity = kSign - kImplicitOne;
  static constexpr int kBias = (1 << (14 - kMantissaBits)) - 1;

  uint16_t bits_;
};

using float16 = Float16Bits<10>;
using bfloat16 = Float16Bits<7>;

}  // namespace phi::inline rt
