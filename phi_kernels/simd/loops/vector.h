// The compiler's vector type, as wide as the instruction set of this compilation.
//
// Files in this folder are compiled once for each instruction set. They use no inline function from
// outside it, since the linker could pick their copy for a CPU that cannot run it.
#pragma once

#include <cstdint>

#include "simd/loops.h"

namespace phi::simd {
namespace {

constexpr int kLanes = PHI_SIMD_LANES;
using Vector = float __attribute__((vector_size(kLanes * sizeof(float))));
using Integers = int32_t __attribute__((vector_size(kLanes * sizeof(float))));
using UnalignedVector = float __attribute__((vector_size(sizeof(Vector)), aligned(4), may_alias));

#define PHI_INLINE [[gnu::always_inline]] inline
#define PHI_UNROLL _Pragma("GCC unroll 16")

PHI_INLINE int64_t Least(int64_t a, int64_t b) { return a < b ? a : b; }
PHI_INLINE int64_t Most(int64_t a, int64_t b) { return a > b ? a : b; }

PHI_INLINE Vector Splat(float value) { return value - Vector{}; }
PHI_INLINE Vector Load(const float* from) {
  return *reinterpret_cast<const UnalignedVector*>(from);
}
PHI_INLINE void Store(float* to, Vector value) { *reinterpret_cast<UnalignedVector*>(to) = value; }

// The first `count` lanes; the others are 0.
[[gnu::noinline, maybe_unused]] Vector LoadSome(const float* from, int64_t count) {
  Vector value = {};
  for (int lane = 0; lane < count; ++lane) value[lane] = from[lane];
  return value;
}
[[gnu::noinline, maybe_unused]] void StoreSome(float* to, Vector value, int64_t count) {
  for (int lane = 0; lane < count; ++lane) to[lane] = value[lane];
}

// NaN stays NaN.
PHI_INLINE Vector Clamp(Vector value, Vector low, Vector high) {
  value = low > value ? low : value;
  return high < value ? high : value;
}

}  // namespace
}  // namespace phi::simd
