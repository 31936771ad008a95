#include "impl/host/conversions.h"

#include <bit>

#ifdef __x86_64__
#include <immintrin.h>
#endif

namespace phi::inline rt {
namespace {

constexpr auto kWidenBfloat16 = [](const uint16_t* from, float* to, int64_t count) {
  for (int64_t i = 0; i < count; ++i) to[i] = std::bit_cast<float>(uint32_t{from[i]} << 16);
};

constexpr auto kNarrowToBfloat16 = [](const float* from, uint16_t* to, int64_t count) {
  constexpr int32_t kInfinity = 0x7f800000, kQuiet = 0x400000;
  for (int64_t i = 0; i < count; ++i) {
    const auto bits = std::bit_cast<uint32_t>(from[i]);
    const auto magnitude = static_cast<int32_t>(bits & 0x7fffffff);
    const uint32_t rounded = bits + 0x7fff + (bits >> 16 & 1);
    to[i] = (magnitude > kInfinity ? bits | kQuiet : rounded) >> 16;
  }
};

#ifdef __x86_64__
// These two return how many elements they converted.
[[gnu::target("avx,f16c")]] int64_t WidenWithF16C(const float16* from, float* to, int64_t count) {
  int64_t i = 0;
  for (; i + 8 <= count; i += 8) {
    const __m128i halves = _mm_loadu_si128(reinterpret_cast<const __m128i*>(from + i));
    _mm256_storeu_ps(to + i, _mm256_cvtph_ps(halves));
  }
  return i;
}

[[gnu::target("avx2,f16c")]] int64_t NarrowWithF16C(const float* from, float16* to, int64_t count) {
  int64_t i = 0;
  for (; i + 8 <= count; i += 8) {
    _mm_storeu_si128(reinterpret_cast<__m128i*>(to + i),
                     _mm256_cvtps_ph(_mm256_loadu_ps(from + i), _MM_FROUND_TO_NEAREST_INT));
  }
  return i;
}

// Every CPU with AVX2 has F16C, and not every compiler can ask for that by name.
bool HasF16C() { return __builtin_cpu_supports("avx2"); }
#endif

void WidenFloat16(const float16* from, float* to, int64_t count) {
  int64_t i = 0;
#ifdef __x86_64__
  if (HasF16C()) i = WidenWithF16C(from, to, count);
#endif
  for (; i < count; ++i) to[i] = from[i];
}

void NarrowToFloat16(const float* from, float16* to, int64_t count) {
  int64_t i = 0;
#ifdef __x86_64__
  if (HasF16C()) i = NarrowWithF16C(from, to, count);
#endif
  for (; i < count; ++i) to[i] = float16(from[i]);
}

void ConvertAllFloats(const DenseTensor& from, DenseTensor& to) {
  ParallelFor(from.numel(), 1, [&](int64_t begin, int64_t end) {
    const auto bits = [&](const DenseTensor& x) { return static_cast<uint16_t*>(x.raw_data()); };
    const int64_t count = end - begin;
    if (from.dtype() == DataType::BFLOAT16) {
      RunVectorized(kWidenBfloat16, bits(from) + begin, to.data<float>() + begin, count);
    } else if (to.dtype() == DataType::BFLOAT16) {
      RunVectorized(kNarrowToBfloat16, from.data<float>() + begin, bits(to) + begin, count);
    } else if (from.dtype() == DataType::FLOAT16) {
      WidenFloat16(from.data<float16>() + begin, to.data<float>() + begin, count);
    } else {
      NarrowToFloat16(from.data<float>() + begin, to.data<float16>() + begin, count);
    }
  });
}

template <typename T>
void StoreBytes(const double* from, T* to, int64_t count) {
  constexpr double kLowest = std::numeric_limits<T>::min(),
                   kHighest = std::numeric_limits<T>::max();
  int64_t i = 0;
#ifdef __x86_64__
  // SSE2 is everywhere, and compilers make a poor job of this loop.
  const auto round_two = [](const double* pair) {
    const __m128d values = _mm_loadu_pd(pair);
    const __m128d numbers = _mm_and_pd(values, _mm_cmpord_pd(values, values));
    // Whatever is too low for an int32 becomes the lowest one, and packing saturates.
    return _mm_cvtpd_epi32(_mm_min_pd(numbers, _mm_set1_pd(kHighest)));
  };
  for (; i + 8 <= count; i += 8) {
    const __m128i shorts =
        _mm_packs_epi32(_mm_unpacklo_epi64(round_two(from + i), round_two(from + i + 2)),
                        _mm_unpacklo_epi64(round_two(from + i + 4), round_two(from + i + 6)));
    _mm_storel_epi64(reinterpret_cast<__m128i*>(to + i), std::is_signed_v<T>
                                                             ? _mm_packs_epi16(shorts, shorts)
                                                             : _mm_packus_epi16(shorts, shorts));
  }
#endif
  for (; i < count; ++i) {
    to[i] =
        std::isnan(from[i]) ? 0 : static_cast<T>(std::rint(std::clamp(from[i], kLowest, kHighest)));
  }
}

}  // namespace

void LoadDoubles(const DenseTensor& x, int64_t first, int64_t count, double* values) {
  VisitDataType(x.dtype(), [&]<typename T>(DataTypeTraits<T>) {
    const auto load = [](const T* from, double* __restrict to, int64_t size) {
      for (int64_t i = 0; i < size; ++i) to[i] = from[i];
    };
    RunVectorized(load, x.data<T>() + first, values, count);
  });
}

void StoreDoubles(const double* values, int64_t first, int64_t count, DenseTensor& x) {
  VisitDataType(x.dtype(), [&]<typename T>(DataTypeTraits<T>) {
    if constexpr (std::is_same_v<T, int8_t> || std::is_same_v<T, uint8_t>) {
      StoreBytes(values, x.data<T>() + first, count);
    } else if constexpr (std::is_integral_v<T>) {
      Throw(ErrorCode::kInternal, "nothing is quantized to ", x.dtype());
    } else {
      const auto store = [](const double* from, T* __restrict to, int64_t size) {
        for (int64_t i = 0; i < size; ++i) to[i] = static_cast<T>(from[i]);
      };
      RunVectorized(store, values, x.data<T>() + first, count);
    }
  });
}

DenseTensor Converted(const DeviceContext& dev_ctx, const DenseTensor& x, DataType dtype,
                      size_t variant, const Converter& convert) {
  StateStore* kept = x.opaque_layout() ? nullptr : x.storage()->packed_forms();
  const auto make = [&] {
    const DenseTensor from = x.opaque_layout() || !x.is_dense() ? dev_ctx.ToRowMajor(x) : x;
    // The call's own allocator may be an arena, which a kept form would outlive.
    Allocator& allocator = kept ? HostAllocator() : dev_ctx.allocator();
    const auto storage = allocator.Allocate(x.numel() * SizeOf(dtype));
    DenseTensor to({dtype, x.dims()}, storage, storage->data(),
                   DenseStrides(x.dims(), from.AxisOrder()));
    convert(from, to);
    if (kept) storage->Freeze();
    return to;
  };
  if (!kept) return make();
  const auto offset = static_cast<char*>(x.raw_data()) - static_cast<char*>(x.storage()->data());
  return *kept->FindOrMake(StateKey(x.dtype(), x.dims(), x.strides(), offset, dtype, variant),
                           make);
}

DenseTensor ConvertFloats(const DeviceContext& dev_ctx, const DenseTensor& x, DataType dtype) {
  return x.dtype() == dtype ? x : Converted(dev_ctx, x, dtype, 0, ConvertAllFloats);
}

}  // namespace phi::inline rt
