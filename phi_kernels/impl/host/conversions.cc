#include "impl/host/conversions.h"

#include "impl/host/simd.h"

#ifdef __x86_64__
#include <emmintrin.h>
#endif

namespace phi::inline rt {
namespace {

void ConvertAllFloats(const DenseTensor& from, DenseTensor& to) {
  const simd::TypedLoop loop = simd::CastLoop(from.dtype(), to.dtype());
  ParallelFor(from.numel(), 1, [&](int64_t begin, int64_t end) {
    const auto first = [&](const DenseTensor& x) {
      return static_cast<char*>(x.raw_data()) + begin * SizeOf(x.dtype());
    };
    const void* source = first(from);
    if (loop) {
      loop(&source, first(to), end - begin);
    } else if (from.dtype() == DataType::FLOAT16) {
      std::copy_n(from.data<float16>() + begin, end - begin, to.data<float>() + begin);
    } else {
      std::transform(from.data<float>() + begin, from.data<float>() + end,
                     to.data<float16>() + begin, [](float value) { return float16(value); });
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
