// Vectors of 8-bit and 16-bit integers, and their products.
#pragma once

#ifdef __SSE2__
#include <emmintrin.h>
#endif

#include "simd/integer_loops.h"
#include "simd/loops/vector.h"

namespace phi::simd {

namespace PHI_SIMD_ISA {
extern const AffineLoops kAffineLoops;
}

namespace {

constexpr int kVectorBytes = sizeof(Vector);
using Shorts = int16_t __attribute__((vector_size(kVectorBytes)));
using UnsignedShorts = uint16_t __attribute__((vector_size(kVectorBytes)));

#if PHI_SIMD_LANES == 16 && defined(__AVX512BW__)
#define PHI_INTEGER_BITS 512
#elif PHI_SIMD_LANES == 8 && defined(__AVX2__)
#define PHI_INTEGER_BITS 256
#else
#define PHI_INTEGER_BITS 0
#endif

template <typename T>
PHI_INLINE T LoadAs(const void* from) {
  T value;
  __builtin_memcpy(&value, from, sizeof value);
  return value;
}
PHI_INLINE void StoreAs(void* to, auto value) { __builtin_memcpy(to, &value, sizeof value); }

PHI_INLINE Integers SplatInteger(int32_t value) { return value + Integers{}; }
PHI_INLINE Vector ToFloats(Integers x) { return __builtin_convertvector(x, Vector); }
PHI_INLINE Integers Truncated(Vector x) { return __builtin_convertvector(x, Integers); }
// Modulo 2^32.
PHI_INLINE Integers Plus(Integers a, Integers b) { return Integers(Bits(a) + Bits(b)); }

// A byte for each lane.
PHI_INLINE Integers LoadBytes(const uint8_t* from, bool is_signed) {
#if PHI_INTEGER_BITS == 512
  const auto bytes = LoadAs<__m128i>(from);
  return Integers(is_signed ? _mm512_maskz_cvtepi8_epi32(-1, bytes)
                            : _mm512_maskz_cvtepu8_epi32(-1, bytes));
#elif PHI_INTEGER_BITS == 256
  const __m128i bytes = _mm_cvtsi64_si128(LoadAs<int64_t>(from));
  return Integers(is_signed ? _mm256_cvtepi8_epi32(bytes) : _mm256_cvtepu8_epi32(bytes));
#else
  Integers lanes = {};
  PHI_UNROLL for (int i = 0; i < kLanes; ++i) lanes[i] = is_signed ? int8_t(from[i]) : from[i];
  return lanes;
#endif
}

// Where the whole parts of four fixed-point numbers begin, in bytes.
[[maybe_unused]] constexpr int32_t kWholeParts = 0x0e0a0602;

// The whole parts of fixed-point numbers, as bytes.
PHI_INLINE void StoreWholeParts(uint8_t* to, Integers fixed) {
  static_assert(kFractionBits == 16);
#if PHI_INTEGER_BITS == 512
  StoreAs(to, _mm512_maskz_cvtepi32_epi8(-1, __m512i(fixed >> kFractionBits)));
#elif PHI_INTEGER_BITS == 256
  const __m256i picked = _mm256_shuffle_epi8(__m256i(fixed), _mm256_set1_epi32(kWholeParts));
  const __m256i joined = _mm256_permutevar8x32_epi32(picked, _mm256_set1_epi64x(int64_t{4} << 32));
  StoreAs(to, _mm_cvtsi128_si64(_mm256_castsi256_si128(joined)));
#else
  PHI_UNROLL for (int i = 0; i < kLanes; ++i) to[i] = uint8_t(fixed[i] >> kFractionBits);
#endif
}

// The same of several vectors, which then share the step across their 128-bit parts.
template <int kCount>
PHI_INLINE void StoreWholeParts(uint8_t* to, const Integers (&fixed)[kCount]) {
#if PHI_INTEGER_BITS == 512
  static_assert(kCount == 4);
  __m512i picked = _mm512_shuffle_epi8(__m512i(fixed[0]), _mm512_set1_epi32(kWholeParts));
  PHI_UNROLL for (int j = 1; j < kCount; ++j) {
    picked = _mm512_mask_shuffle_epi8(picked, 0x000f000f000f000f << 4 * j, __m512i(fixed[j]),
                                      _mm512_set1_epi32(kWholeParts));
  }
  const Integers order = {0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15};
  StoreAs(to, _mm512_maskz_permutexvar_epi32(-1, __m512i(order), picked));
#elif PHI_INTEGER_BITS == 256
  const __m256i picks = _mm256_set1_epi32(kWholeParts);
  PHI_UNROLL for (int j = 0; j < kCount; j += 2) {
    const __m256i picked =
        _mm256_blend_epi32(_mm256_shuffle_epi8(__m256i(fixed[j]), picks),
                           _mm256_shuffle_epi8(__m256i(fixed[j + 1]), picks), 0xaa);
    const __m256i joined = _mm256_permutevar8x32_epi32(picked, __m256i(Integers{0, 4, 1, 5}));
    StoreAs(to + j * kLanes, _mm256_castsi256_si128(joined));
  }
#else
  PHI_UNROLL for (int j = 0; j < kCount; ++j) StoreWholeParts(to + j * kLanes, fixed[j]);
#endif
}

// At most the first `count` lanes; the others are 0.
PHI_INLINE Vector LoadUpTo(const float* from, int64_t count) {
  return count >= kLanes ? Load(from) : LoadSome(from, count);
}

PHI_INLINE Integers LoadBytesUpTo(const uint8_t* from, bool is_signed, int64_t count) {
  if (count >= kLanes) return LoadBytes(from, is_signed);
  uint8_t bytes[kLanes] = {};
#if PHI_INTEGER_BITS == 512
  StoreAs(bytes, _mm_maskz_loadu_epi8((1u << count) - 1, from));
#else
  __builtin_memcpy(bytes, from, count);
#endif
  return LoadBytes(bytes, is_signed);
}

PHI_INLINE void StoreWholePartsUpTo(uint8_t* to, Integers fixed, int64_t count) {
  if (count >= kLanes) return StoreWholeParts(to, fixed);
  uint8_t bytes[kLanes];
  StoreWholeParts(bytes, fixed);
#if PHI_INTEGER_BITS == 512
  _mm_mask_storeu_epi8(to, (1u << count) - 1, LoadAs<__m128i>(bytes));
#else
  __builtin_memcpy(to, bytes, count);
#endif
}

// A bit for each lane in which x has none of `bits`.
PHI_INLINE uint32_t LanesWithout(Integers x, Integers bits) {
#if PHI_INTEGER_BITS == 512
  return _mm512_testn_epi32_mask(__m512i(x), __m512i(bits));
#elif PHI_INTEGER_BITS == 256
  return _mm256_movemask_ps(Vector((x & bits) == 0));
#else
  uint32_t lanes = 0;
  PHI_UNROLL for (int i = 0; i < kLanes; ++i) lanes |= uint32_t{(x[i] & bits[i]) == 0} << i;
  return lanes;
#endif
}

// LanesWithout of several vectors, when it only matters whether there is any.
class AllLanesWith {
 public:
#if PHI_INTEGER_BITS == 512
  PHI_INLINE void Check(Integers x, Integers bits) {
    lanes_ = _mm512_mask_test_epi32_mask(lanes_, __m512i(x), __m512i(bits));
  }
  PHI_INLINE bool holds() const { return _kortestc_mask16_u8(lanes_, lanes_); }

 private:
  __mmask16 lanes_ = 0xffff;
#else
  PHI_INLINE void Check(Integers x, Integers bits) {
    const Bits found = Bits(x & bits);
    least_ = found < least_ ? found : least_;
  }
  PHI_INLINE bool holds() const { return !LanesWithout(Integers(least_), SplatInteger(-1)); }

 private:
  Bits least_ = ~Bits{};
#endif
};

// The sum of the two products in each lane.
PHI_INLINE Integers MultiplyShorts(Shorts a, Shorts b) {
#if PHI_INTEGER_BITS == 512
  return Integers(_mm512_madd_epi16(__m512i(a), __m512i(b)));
#elif PHI_INTEGER_BITS == 256
  return Integers(_mm256_madd_epi16(__m256i(a), __m256i(b)));
#elif PHI_SIMD_LANES == 4 && defined(__SSE2__)
  return Integers(_mm_madd_epi16(__m128i(a), __m128i(b)));
#else
  const auto low = [](Shorts x) { return Integers(Bits(x) << 16) >> 16; };
  return low(a) * low(b) + (Integers(a) >> 16) * (Integers(b) >> 16);
#endif
}

// The two int8 in each 16 bits.
PHI_INLINE Shorts EvenWeights(Integers w) { return Shorts(UnsignedShorts(w) << 8) >> 8; }
PHI_INLINE Shorts OddWeights(Integers w) { return Shorts(w) >> 8; }
PHI_INLINE Integers JoinWeights(Shorts even, Shorts odd) {
  return Integers((UnsignedShorts(even) & 0xff) | UnsignedShorts(odd) << 8);
}

// Sums of two products of the uint8 in x and the int8 in w. They have to fit in 16 bits.
PHI_INLINE Shorts MultiplyBytes(Integers x, Integers w) {
#if PHI_INTEGER_BITS == 512
  return Shorts(_mm512_maddubs_epi16(__m512i(x), __m512i(w)));
#elif PHI_INTEGER_BITS == 256
  return Shorts(_mm256_maddubs_epi16(__m256i(x), __m256i(w)));
#else
  return (Shorts(x) & 0xff) * EvenWeights(w) + Shorts(UnsignedShorts(x) >> 8) * OddWeights(w);
#endif
}

// In assembly, since GCC moves the intrinsics' sums through other registers, and so that the file
// needs no option with which the compiler could use VNNI elsewhere.
PHI_INLINE void AddTo(Integers& sums, Integers terms) {
#if PHI_INTEGER_BITS
  asm("vpaddd %1, %0, %0" : "+v"(sums) : "v"(terms));
#else
  sums = Plus(sums, terms);
#endif
}

PHI_INLINE void AddPairs(Integers& sums, Shorts pairs) {
  AddTo(sums, MultiplyShorts(pairs, Shorts{} + 1));
}

// Adds the four products in each lane of the uint8 in x and the int8 in w.
template <Dot kDot>
PHI_INLINE void AddDot(Integers& sums, Integers x, Integers w) {
  if constexpr (kDot == Dot::kVnni) {
#if PHI_INTEGER_BITS == 512
    asm("vpdpbusd %2, %1, %0" : "+v"(sums) : "v"(x), "v"(w));
#elif PHI_INTEGER_BITS == 256
    asm("%{vex%} vpdpbusd %2, %1, %0" : "+x"(sums) : "x"(x), "x"(w));
#else
    static_assert(kDot != Dot::kVnni);
#endif
  } else if constexpr (kDot == Dot::kPairs) {
    AddPairs(sums, MultiplyBytes(x, w));
  } else {
    AddTo(sums, MultiplyShorts(Shorts(x) & 0xff, EvenWeights(w)) +
                    MultiplyShorts(Shorts(UnsignedShorts(x) >> 8), OddWeights(w)));
  }
}

}  // namespace
}  // namespace phi::simd
