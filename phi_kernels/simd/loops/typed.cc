// Comparisons, `where` and casts. Their elements differ in width, so these are plain loops without
// branches, and the compiler works out how to pack and unpack its vectors.
#include <type_traits>

#include "simd/loops/vector.h"

namespace phi::simd {
namespace {

// NumPy lets any byte be viewed as a bool.
template <typename T>
using Stored = std::conditional_t<std::is_same_v<T, bool>, uint8_t, T>;

template <typename T>
PHI_INLINE Stored<T> Read(const void* array, int64_t i) {
  const Stored<T> value = static_cast<const Stored<T>*>(array)[i];
  // Not `!= 0`, of which the compiler makes a branch where a float is wanted.
  if constexpr (std::is_same_v<T, bool>) return (value + 255) >> 8;
  return value;
}

template <typename T, int kInputs, typename Predicate>
PHI_INLINE void Test(const void* const* inputs, void* out, int64_t count, Predicate predicate) {
  const void *x = inputs[0], *y = inputs[kInputs - 1];
  for (int64_t i = 0; i < count; ++i) {
    static_cast<uint8_t*>(out)[i] = predicate(Read<T>(x, i), Read<T>(y, i));
  }
}

template <typename T>
void Where(const void* const* inputs, void* out, int64_t count) {
  // As bits, with a mask, since the compiler would rather load only the chosen side.
  using Word = std::conditional_t<sizeof(T) == 1, uint8_t,
                                  std::conditional_t<sizeof(T) == 4, uint32_t, uint64_t>>;
  const void *condition = inputs[0], *x = inputs[1], *y = inputs[2];
  for (int64_t i = 0; i < count; ++i) {
    const Word mask = -static_cast<Word>(Read<bool>(condition, i));
    const Word chosen = (__builtin_bit_cast(Word, Read<T>(x, i)) & mask) |
                        (__builtin_bit_cast(Word, Read<T>(y, i)) & ~mask);
    static_cast<Stored<T>*>(out)[i] = __builtin_bit_cast(Stored<T>, chosen);
  }
}

template <typename To, typename From>
PHI_INLINE Stored<To> Convert(From value) {
  if constexpr (std::is_same_v<To, bool>) {
    return value != 0;
  } else if constexpr (std::is_integral_v<To> && !std::is_integral_v<From>) {
    // C++ leaves a float that no integer can hold undefined. This gives what NumPy gives on x86-64.
    using Register = std::conditional_t<sizeof(To) == 8, int64_t, int32_t>;
    constexpr From kLimit = sizeof(To) == 8 ? 0x1p63 : 0x1p31;
    return static_cast<Register>((value > -kLimit) & (value < kLimit) ? value : -kLimit);
  } else {
    return static_cast<To>(value);
  }
}

template <typename From, typename To>
void Cast(const void* const* inputs, void* out, int64_t count) {
  const void* x = inputs[0];
  auto* to = static_cast<Stored<To>*>(out);
  for (int64_t i = 0; i < count; ++i) {
    if constexpr (std::is_same_v<From, bool>) {
      // As Read, without its way back through a byte.
      to[i] = Convert<To>((Read<uint8_t>(x, i) + 255) >> 8);
    } else {
      to[i] = Convert<To>(Read<From>(x, i));
    }
  }
}

// A bfloat16 is the upper half of a float32.
void WidenBFloat16(const void* const* inputs, void* out, int64_t count) {
  const void* x = inputs[0];
  for (int64_t i = 0; i < count; ++i) {
    static_cast<float*>(out)[i] = __builtin_bit_cast(float, uint32_t{Read<uint16_t>(x, i)} << 16);
  }
}

// Adding just under half a step, and one more if the kept part is odd, rounds ties to even. That
// could carry a NaN into infinity, so a NaN is made quiet and cut off.
void NarrowToBFloat16(const void* const* inputs, void* out, int64_t count) {
  constexpr int32_t kInfinityBits = 0x7f800000, kQuiet = 0x400000;
  const void* x = inputs[0];
  for (int64_t i = 0; i < count; ++i) {
    const auto bits = __builtin_bit_cast(uint32_t, Read<float>(x, i));
    const auto magnitude = static_cast<int32_t>(bits & 0x7fffffff);
    const uint32_t rounded = bits + 0x7fff + (bits >> 16 & 1);
    static_cast<uint16_t*>(out)[i] = (magnitude > kInfinityBits ? bits | kQuiet : rounded) >> 16;
  }
}

#ifdef __F16C__
void WidenFloat16(const void* const* inputs, void* out, int64_t count) {
  const auto* from = static_cast<const uint16_t*>(inputs[0]);
  auto* to = static_cast<float*>(out);
  int64_t i = 0;
  for (; i + 8 <= count; i += 8) {
    const __m128i halves = _mm_loadu_si128(reinterpret_cast<const __m128i_u*>(from + i));
    _mm256_storeu_ps(to + i, _mm256_cvtph_ps(halves));
  }
  for (; i < count; ++i) to[i] = _cvtsh_ss(from[i]);
}

void NarrowToFloat16(const void* const* inputs, void* out, int64_t count) {
  const auto* from = static_cast<const float*>(inputs[0]);
  auto* to = static_cast<uint16_t*>(out);
  int64_t i = 0;
  for (; i + 8 <= count; i += 8) {
    _mm_storeu_si128(reinterpret_cast<__m128i_u*>(to + i),
                     _mm256_cvtps_ph(_mm256_loadu_ps(from + i), _MM_FROUND_TO_NEAREST_INT));
  }
  for (; i < count; ++i) to[i] = _cvtss_sh(from[i], _MM_FROUND_TO_NEAREST_INT);
}
#else
constexpr TypedLoop WidenFloat16 = nullptr, NarrowToFloat16 = nullptr;
#endif

template <typename T>
constexpr TypedLoops CastsOf() {
  constexpr bool kIsFloat32 = std::is_same_v<T, float>;
  return {.cast = {Cast<T, bool>, Cast<T, uint8_t>, Cast<T, int8_t>, Cast<T, int16_t>,
                   Cast<T, int32_t>, Cast<T, int64_t>, kIsFloat32 ? NarrowToFloat16 : nullptr,
                   kIsFloat32 ? NarrowToBFloat16 : nullptr, Cast<T, float>, Cast<T, double>}};
}

constexpr TypedLoops CastsOfHalf(TypedLoop widen) {
  TypedLoops loops;
  loops.cast[kFloat32] = widen;
  return loops;
}

template <typename T>
constexpr TypedLoops AllLoopsOf() {
  TypedLoops loops = CastsOf<T>();
#define PHI_PREDICATE(name, operands, expression)                                            \
  loops.name = [](const void* const* inputs, void* out, int64_t count) {                     \
    Test<T, operands>(inputs, out, count,                                                    \
                      [](Stored<T> x, [[maybe_unused]] Stored<T> y) { return expression; }); \
  };
#include "simd/formulas/predicates.h"
  loops.where = Where<T>;
  return loops;
}

}  // namespace

// The types of models' masks, indices and values have them all.
constinit const TypedLoops PHI_SIMD_ISA::kTypedLoops[] = {
    AllLoopsOf<bool>(),        CastsOf<uint8_t>(),         CastsOf<int8_t>(),
    CastsOf<int16_t>(),        AllLoopsOf<int32_t>(),      AllLoopsOf<int64_t>(),
    CastsOfHalf(WidenFloat16), CastsOfHalf(WidenBFloat16), AllLoopsOf<float>(),
    CastsOf<double>(),
};

}  // namespace phi::simd
