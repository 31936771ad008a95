#include "impl/host/conversions.h"

#include "impl/host/simd.h"
#include "phi/core/spill.h"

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
  const auto at = [&](int64_t i) -> const void* {
    return static_cast<const char*>(x.raw_data()) + (first + i) * SizeOf(x.dtype());
  };
  if (const simd::TypedLoop cast = simd::CastLoop(x.dtype(), DataType::FLOAT64)) {
    const void* source = at(0);
    cast(&source, values, count);
  } else if (const simd::TypedLoop widen = simd::CastLoop(x.dtype(), DataType::FLOAT32)) {
    constexpr int64_t kBlock = 512;
    float floats[kBlock];
    for (int64_t done = 0; done < count; done += kBlock) {
      const void *source = at(done), *widened = floats;
      const int64_t length = std::min(kBlock, count - done);
      widen(&source, floats, length);
      simd::CastLoop(DataType::FLOAT32, DataType::FLOAT64)(&widened, values + done, length);
    }
  } else {
    std::copy_n(x.data<float16>() + first, count, values);
  }
}

void StoreDoubles(const double* values, int64_t first, int64_t count, DenseTensor& x) {
  VisitDataType(x.dtype(), [&]<typename T>(DataTypeTraits<T>) {
    if constexpr (std::is_same_v<T, int8_t> || std::is_same_v<T, uint8_t>) {
      StoreBytes(values, x.data<T>() + first, count);
    } else if constexpr (std::is_integral_v<T>) {
      Throw(ErrorCode::kInternal, "nothing is quantized to ", x.dtype());
    } else if constexpr (std::is_floating_point_v<T>) {
      const void* source = values;
      simd::CastLoop(DataType::FLOAT64, x.dtype())(&source, x.data<T>() + first, count);
    } else {
      // By way of float32, a 16-bit float would be rounded twice.
      std::transform(values, values + count, x.data<T>() + first,
                     [](double value) { return T(value); });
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
    const size_t bytes = x.numel() * SizeOf(dtype);
    const auto in = [&](const std::shared_ptr<Storage>& storage) {
      return DenseTensor({dtype, x.dims()}, storage, storage->data(),
                         DenseStrides(x.dims(), from.AxisOrder()));
    };
    DenseTensor to = in(allocator.Allocate(bytes));
    convert(from, to);
    if (!kept) return to;
    // A widened weight is likely to be packed in 16 bits again, and can then leave memory too.
    if (dtype == DataType::FLOAT32 && SizeOf(x.dtype()) == 2 && Evict(x.raw_data())) {
      if (const auto spilled = Spill(to.raw_data(), bytes)) to = in(spilled);
    }
    to.storage()->Freeze();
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
