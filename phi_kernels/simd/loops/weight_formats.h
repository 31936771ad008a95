// How a panel of weights is laid out in each format, and widened from it.
//
// A "step" is the panel's weights at one position of the depth. Its bits are arranged so that a
// vector of them takes the fewest instructions to widen, and no step shares a byte with another.
#pragma once

#include "simd/loops/product.h"
#include "simd/matmul_loops.h"

namespace phi::simd {
namespace {

using enum WeightFormat;
using Step = Vector[kPanelVectors];

template <WeightFormat kFormat>
constexpr int kBits = kWeightBits[static_cast<int>(kFormat)];

PHI_INLINE constexpr int64_t StepBytes(WeightFormat format) {
  return kPanelWidth * kWeightBits[static_cast<int>(format)] / 8;
}

// Calls `run.template operator()<format>()`.
template <typename Run>
PHI_INLINE void WithFormat(WeightFormat format, Run run) {
  switch (format) {
    case kF32:
      return run.template operator()<kF32>();
    case kBf16:
      return run.template operator()<kBf16>();
    case kF16:
      return run.template operator()<kF16>();
    case kU8:
      return run.template operator()<kU8>();
    case kU4:
      return run.template operator()<kU4>();
    case kU2:
      return run.template operator()<kU2>();
  }
}

template <typename T>
PHI_INLINE T Read(const char* from) {
  T value;
  __builtin_memcpy(&value, from, sizeof value);
  return value;
}

template <typename T>
PHI_INLINE void Write(char* to, T value) {
  __builtin_memcpy(to, &value, sizeof value);
}

#if PHI_SIMD_LANES == 16 && defined(__AVX512F__)
using Halves = __m256i;
PHI_INLINE Halves ToFloat16(Vector x) { return _mm512_maskz_cvtps_ph(-1, x, 0); }
PHI_INLINE Vector FromFloat16(Halves x) { return _mm512_maskz_cvtph_ps(-1, x); }
PHI_INLINE Integers LoadBytes(const char* from) {
  return Integers(_mm512_maskz_cvtepu8_epi32(-1, Read<__m128i>(from)));
}
#elif PHI_SIMD_LANES == 8 && defined(__AVX2__)
using Halves = __m128i;
PHI_INLINE Halves ToFloat16(Vector x) { return _mm256_cvtps_ph(x, 0); }
PHI_INLINE Vector FromFloat16(Halves x) { return _mm256_cvtph_ps(x); }
PHI_INLINE Integers LoadBytes(const char* from) {
  return Integers(_mm256_cvtepu8_epi32(_mm_loadu_si64(from)));
}
#else
using Halves = _Float16 __attribute__((vector_size(2 * kLanes)));
PHI_INLINE Halves ToFloat16(Vector x) { return __builtin_convertvector(x, Halves); }
PHI_INLINE Vector FromFloat16(Halves x) { return __builtin_convertvector(x, Vector); }
PHI_INLINE Integers LoadBytes(const char* from) {
  using Bytes = uint8_t __attribute__((vector_size(kLanes)));
  return __builtin_convertvector(Read<Bytes>(from), Integers);
}
#endif

constexpr uint32_t kHighHalf = 0xffff0000;

// A bfloat16 is the high half of a float32. Two vectors of them share their lanes, so that a shift
// widens one and a mask the other.
template <WeightFormat kFormat>
PHI_INLINE void WriteFloats(char* to, const Step& step) {
  PHI_UNROLL for (int j = 0; j < kPanelVectors; ++j) {
    char* const vector = to + j * kLanes * kBits<kFormat> / 8;
    if constexpr (kFormat == kF32) Write(vector, step[j]);
    if constexpr (kFormat == kF16) Write(vector, ToFloat16(step[j]));
    if (kFormat == kBf16 && j % 2 == 0) {
      Write(vector, Bits(step[j]) >> 16 | (Bits(step[j + 1]) & kHighHalf));
    }
  }
}

// Integers of under 8 bits lie in the lanes of 32-bit words, as floats do: a word has those of one
// column in each of the step's vectors, and then those of some other columns. The words are
// repeated across a vector as they are loaded, and each lane shifts its own integer down.
template <WeightFormat kFormat>
struct SmallIntegers {
  static constexpr int kWords = StepBytes(kFormat) / 4;

  PHI_INLINE static constexpr int Shift(int vector, int lane) {
    return (lane / kWords * kPanelVectors + vector) * kBits<kFormat>;
  }

  // Above each integer are the bits of others.
  PHI_INLINE static Bits Shifted(const char* step, int vector) {
#define PHI_LANE(i) static_cast<uint32_t>(Shift(vector, i))
    return Repeated(step) >> Bits{PHI_EACH_LANE(PHI_LANE)};
#undef PHI_LANE
  }

  PHI_INLINE static Bits Repeated(const char* step) {
#if PHI_SIMD_LANES == 16 && defined(__AVX512F__)
    if constexpr (kWords == 8) return Bits(_mm512_maskz_broadcast_i32x8(-1, Read<__m256i>(step)));
    if constexpr (kWords == 4) return Bits(_mm512_maskz_broadcast_i32x4(-1, Read<__m128i>(step)));
#elif PHI_SIMD_LANES == 8 && defined(__AVX2__)
    if constexpr (kWords == 2) return Bits(_mm256_set1_epi64x(Read<int64_t>(step)));
#endif
#define PHI_LANE(i) Read<uint32_t>(step + i % kWords * 4)
    return Bits{PHI_EACH_LANE(PHI_LANE)};
#undef PHI_LANE
  }
};

// `integers` has one for each column of the panel.
template <WeightFormat kFormat>
PHI_INLINE void WriteIntegers(char* to, const uint8_t* integers) {
  if constexpr (kFormat == kU8) {
    __builtin_memcpy(to, integers, kPanelWidth);
  } else {
    using Layout = SmallIntegers<kFormat>;
    uint32_t words[Layout::kWords] = {};
    PHI_UNROLL for (int first = 0; first < kPanelWidth; first += Layout::kWords) {
      for (int i = 0; i < Layout::kWords; ++i) {
        words[i] |= uint32_t{integers[first + i]} << Layout::Shift(first / kLanes, first % kLanes);
      }
    }
    __builtin_memcpy(to, words, sizeof words);
  }
}

// A vector of a step's integers, less kOffset.
template <WeightFormat kFormat, int kOffset>
PHI_INLINE Vector ReadIntegers(const char* step, int vector) {
  if constexpr (kFormat == kU8) {
    return __builtin_convertvector(LoadBytes(step + vector * kLanes) - kOffset, Vector);
  } else {
    constexpr int kMask = (1 << kBits<kFormat>)-1;
    const Bits shifted = SmallIntegers<kFormat>::Shifted(step, vector);
#if PHI_SIMD_LANES == 16 && defined(__AVX512F__)
    // A permutation is a table that looks only at the low bits: it masks, subtracts and converts.
#define PHI_LANE(i) static_cast<float>((i & kMask) - kOffset)
    return _mm512_maskz_permutexvar_ps(-1, __m512i(shifted), Vector{PHI_EACH_LANE(PHI_LANE)});
#undef PHI_LANE
#else
    return __builtin_convertvector(Integers(shifted & kMask) - kOffset, Vector);
#endif
  }
}

// Widens the steps of one panel.
template <WeightFormat kFormat, bool kHasZeroPoints>
class PanelReader {
 public:
  static constexpr int64_t kStepBytes = StepBytes(kFormat);
  static constexpr bool kHasScales = kBits<kFormat> <= 8;

  // The steps that follow are in this block, which counts through all panels.
  PHI_INLINE void Enter(const PackedWeights& weights, int64_t block) {
    PHI_UNROLL for (int j = 0; j < kPanelVectors; ++j) {
      const int64_t at = block * kPanelWidth + j * kLanes;
      if constexpr (kHasScales) scales_[j] = Load(weights.scales + at);
      if constexpr (kHasZeroPoints) zero_points_[j] = Load(weights.zero_points + at);
    }
  }

  PHI_INLINE Vector Widened(const char* step, int j) const {
    if constexpr (kFormat == kF32) {
      return Read<Vector>(step + j * sizeof(Vector));
    } else if constexpr (kFormat == kF16) {
      return FromFloat16(Read<Halves>(step + j * sizeof(Halves)));
    } else if constexpr (kFormat == kBf16) {
      const Bits pair = Read<Bits>(step + j / 2 * sizeof(Bits));
      return Vector(j % 2 ? pair & kHighHalf : pair << 16);
    } else if constexpr (kHasZeroPoints) {
      return (ReadIntegers<kFormat, 0>(step, j) - zero_points_[j]) * scales_[j];
    } else {
      return ReadIntegers<kFormat, 1 << (kBits<kFormat> - 1)>(step, j) * scales_[j];
    }
  }

 private:
  Step scales_, zero_points_;
};

// Calls `run.template operator()<Reader>()` with the PanelReader of these weights.
template <typename Run>
PHI_INLINE void WithReader(const PackedWeights& weights, Run run) {
  WithFormat(weights.format, [&]<WeightFormat kFormat>() {
    if constexpr (PanelReader<kFormat, false>::kHasScales) {
      if (weights.zero_points) return run.template operator()<PanelReader<kFormat, true>>();
    }
    run.template operator()<PanelReader<kFormat, false>>();
  });
}

}  // namespace
}  // namespace phi::simd
