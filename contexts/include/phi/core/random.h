// Random numbers for kernels. They are counter-based: number `index` of a stream is a function of
// the two alone, so threads may take any share of the numbers and the result stays the same.
#pragma once

#include <cstdint>

#include "phi/core/abi.h"

namespace phi::inline rt {

// Restarts the process's generator. Until then, it takes each stream from the system's entropy.
PHI_API void SeedGenerator(uint64_t seed);

// SplitMix64: a counter that advances by the golden ratio, through a mixing function. It is not fit
// for cryptography.
class PHI_API RandomStream {
 public:
  // As in Paddle, 0 asks the process's generator for a new stream.
  explicit RandomStream(int seed);

  uint64_t BitsAt(uint64_t index) const { return Mix(key_, index); }
  // One of the 2^53 evenly spaced fractions in [0, 1).
  double FractionAt(uint64_t index) const {
    return static_cast<int64_t>(BitsAt(index) >> 11) * 0x1p-53;
  }

 private:
  static uint64_t Mix(uint64_t key, uint64_t index) {
    uint64_t bits = key + (index + 1) * 0x9e3779b97f4a7c15;
    bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9;
    bits = (bits ^ (bits >> 27)) * 0x94d049bb133111eb;
    return bits ^ (bits >> 31);
  }

  uint64_t key_;
};

}  // namespace phi::inline rt
