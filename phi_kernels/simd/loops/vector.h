// The compiler's vector type, as wide as the instruction set of this compilation. What an
// instruction set does faster has a portable form beside it, so any width of 4, 8 or 16 compiles.
//
// Files in this folder are compiled once for each instruction set. They use no inline function from
// outside it, since the linker could pick their copy for a CPU that cannot run it.
#pragma once

#include <cstdint>
#ifdef __AVX2__
#include <immintrin.h>
#endif

#include "simd/loops/table.h"

namespace phi::simd {
namespace {

constexpr int kLanes = PHI_SIMD_LANES;
using Vector = float __attribute__((vector_size(kLanes * sizeof(float))));
using Integers = int32_t __attribute__((vector_size(kLanes * sizeof(float))));
using Bits = uint32_t __attribute__((vector_size(kLanes * sizeof(float))));
using UnalignedVector = float __attribute__((vector_size(sizeof(Vector)), aligned(4), may_alias));

#if defined(__FMA__) || defined(__ARM_FEATURE_FMA)
constexpr bool kHasFma = true;
#else
constexpr bool kHasFma = false;
#endif

#define PHI_INLINE [[gnu::always_inline]] inline
#define PHI_UNROLL _Pragma("GCC unroll 32")

PHI_INLINE int64_t Min(int64_t a, int64_t b) { return a < b ? a : b; }
PHI_INLINE int64_t Max(int64_t a, int64_t b) { return a > b ? a : b; }

PHI_INLINE Vector Splat(float value) { return value - Vector{}; }
PHI_INLINE Vector Load(const float* from) {
  return *reinterpret_cast<const UnalignedVector*>(from);
}
PHI_INLINE void Store(float* to, Vector value) { *reinterpret_cast<UnalignedVector*>(to) = value; }

// For a value with several uses, each of which GCC would otherwise give a load of its own.
PHI_INLINE Vector LoadOnce(const float* from) {
  Vector value = Load(from);
#if defined(__AVX512F__) || (defined(__AVX2__) && PHI_SIMD_LANES <= 8)
  asm("" : "+v"(value));
#endif
  return value;
}

// Keeps a running offset one addition a step. GCC would compute all ahead, and spill them.
PHI_INLINE void Advance(int64_t& offset, int64_t step) {
  offset += step;
  asm volatile("" : "+r"(offset));
}

// The first `count` lanes; the others are 0.
#if PHI_SIMD_LANES == 16 && defined(__AVX512F__)
PHI_INLINE Vector LoadSome(const float* from, int64_t count) {
  return _mm512_maskz_loadu_ps((1u << count) - 1, from);
}
PHI_INLINE void StoreSome(float* to, Vector value, int64_t count) {
  _mm512_mask_storeu_ps(to, (1u << count) - 1, value);
}
#else
[[gnu::noinline, maybe_unused]] Vector LoadSome(const float* from, int64_t count) {
  Vector value = {};
  for (int lane = 0; lane < count; ++lane) value[lane] = from[lane];
  return value;
}
[[gnu::noinline, maybe_unused]] void StoreSome(float* to, Vector value, int64_t count) {
  for (int lane = 0; lane < count; ++lane) to[lane] = value[lane];
}
#endif

// The address may lie outside the array, so it is not computed as a pointer.
PHI_INLINE void Prefetch(const float* from, int64_t ahead) {
  __builtin_prefetch(reinterpret_cast<const void*>(reinterpret_cast<uintptr_t>(from) + 4 * ahead));
}

// The same, into the second-level cache.
PHI_INLINE void PrefetchFar(const float* from, int64_t ahead) {
  __builtin_prefetch(reinterpret_cast<const void*>(reinterpret_cast<uintptr_t>(from) + 4 * ahead),
                     0, 2);
}

// Fetches the next kSize elements of a stream.
template <int kSize>
PHI_INLINE void PrefetchRun(const float* from, int64_t& next) {
  PHI_UNROLL for (int i = 0; i < kSize; i += 16) Prefetch(from, next + i);
  next += kSize;
}

// Both give `b` if either is NaN. GCC would compare and blend if one is a constant.
PHI_INLINE float Larger(float a, float b) { return a > b ? a : b; }
#if PHI_SIMD_LANES == 16 && defined(__AVX512F__)
PHI_INLINE Vector Larger(Vector a, Vector b) { return _mm512_maskz_max_ps(-1, a, b); }
PHI_INLINE Vector Smaller(Vector a, Vector b) { return _mm512_maskz_min_ps(-1, a, b); }
#elif PHI_SIMD_LANES == 8 && defined(__AVX2__)
PHI_INLINE Vector Larger(Vector a, Vector b) { return _mm256_max_ps(a, b); }
PHI_INLINE Vector Smaller(Vector a, Vector b) { return _mm256_min_ps(a, b); }
#else
PHI_INLINE Vector Larger(Vector a, Vector b) { return a > b ? a : b; }
PHI_INLINE Vector Smaller(Vector a, Vector b) { return a < b ? a : b; }
#endif

// NaN stays NaN, and `high` wins over `low`.
PHI_INLINE Vector Clamp(Vector value, Vector low, Vector high) {
  return Smaller(high, Larger(low, value));
}

PHI_INLINE Vector Abs(Vector x) { return Vector(Bits(x) & 0x7fffffff); }
PHI_INLINE Vector CopySign(Vector x, Vector sign) {
  return Vector(Bits(Abs(x)) | (Bits(sign) & 0x80000000));
}

PHI_INLINE Vector Sqrt(Vector x) {
#if PHI_SIMD_LANES == 16 && defined(__AVX512F__)
  return _mm512_maskz_sqrt_ps(-1, x);
#elif PHI_SIMD_LANES == 8 && defined(__AVX2__)
  return _mm256_sqrt_ps(x);
#else
  PHI_UNROLL for (int lane = 0; lane < kLanes; ++lane) x[lane] = __builtin_sqrtf(x[lane]);
  return x;
#endif
}

PHI_INLINE bool AllEqual(Vector x, float value) {
#if PHI_SIMD_LANES == 16 && defined(__AVX512F__)
  return _mm512_cmpeq_ps_mask(x, Splat(value)) == 0xffff;
#elif PHI_SIMD_LANES == 8 && defined(__AVX2__)
  return _mm256_movemask_ps(Vector(x == value)) == 0xff;
#else
  bool all = true;
  PHI_UNROLL for (int lane = 0; lane < kLanes; ++lane) all &= x[lane] == value;
  return all;
#endif
}

}  // namespace
}  // namespace phi::simd
