#include <limits>

#include "impl/kernels/manipulation_kernels.h"
#include "phi/core/strided.h"

namespace phi {
namespace {

// C++ leaves a float that no integer can hold undefined. This gives what NumPy gives on x86-64.
template <typename To>
To Truncate(double value) {
  using Register = std::conditional_t<sizeof(To) == 8, int64_t, int32_t>;
  constexpr Register kLowest = std::numeric_limits<Register>::min();
  const bool fits = std::fabs(value) < -static_cast<double>(kLowest);
  return static_cast<To>(fits ? static_cast<Register>(value) : kLowest);
}

template <typename To, typename From>
To Convert(const From& value) {
  if constexpr (std::is_same_v<From, bool>) {
    // NumPy lets any byte be viewed as a bool.
    return static_cast<To>(reinterpret_cast<const uint8_t&>(value) != 0);
  } else if constexpr (std::is_same_v<To, bool>) {
    return value != 0;
  } else if constexpr (std::is_integral_v<To> && !std::is_integral_v<From>) {
    return Truncate<To>(value);
  } else {
    return static_cast<To>(value);
  }
}

}  // namespace

template <>
DenseTensor Copy(const CPUContext& dev_ctx, const DenseTensor& x, DataType dtype,
                 const DDim& order) {
  DenseTensor copy = dev_ctx.Empty({dtype, x.dims()}, order);
  if (dtype == x.dtype()) {
    CopyInto(x, &copy);
    return copy;
  }
  const DenseTensor source = x.Permuted(order);
  VisitDataType(x.dtype(), [&]<typename From>(DataTypeTraits<From>) {
    VisitDataType(dtype, [&]<typename To>(DataTypeTraits<To>) {
      const From* from = source.data<From>();
      To* to = copy.data<To>();
      ForEachOffset<1>(source.dims(), {source.strides()},
                       [&](auto at) { *to++ = Convert<To>(from[at[0]]); });
    });
  });
  return copy;
}

template <>
DenseTensor Full(const CPUContext& dev_ctx, const MetaTensor& meta, double value) {
  DenseTensor full = dev_ctx.Empty(meta);
  VisitDataType(meta.dtype(), [&]<typename T>(DataTypeTraits<T>) {
    std::fill_n(full.data<T>(), full.numel(), Convert<T>(value));
  });
  return full;
}

}  // namespace phi

PD_REGISTER_KERNEL(reshape, CPU, STRIDED, phi::ReshapeKernel, bool, uint8_t, int8_t, int16_t,
                   int32_t, int64_t, phi::float16, phi::bfloat16, float, double) {}
PD_REGISTER_KERNEL(reshape_grad, CPU, STRIDED, phi::ReshapeGradKernel, bool, uint8_t, int8_t,
                   int16_t, int32_t, int64_t, phi::float16, phi::bfloat16, float, double) {}
PD_REGISTER_KERNEL(transpose, CPU, STRIDED, phi::TransposeKernel, bool, uint8_t, int8_t, int16_t,
                   int32_t, int64_t, phi::float16, phi::bfloat16, float, double) {}
PD_REGISTER_KERNEL(transpose_grad, CPU, STRIDED, phi::TransposeGradKernel, bool, uint8_t, int8_t,
                   int16_t, int32_t, int64_t, phi::float16, phi::bfloat16, float, double) {}
PD_REGISTER_KERNEL(cast, CPU, STRIDED, phi::CastKernel, bool, uint8_t, int8_t, int16_t, int32_t,
                   int64_t, phi::float16, phi::bfloat16, float, double) {}
PD_REGISTER_KERNEL(cast_grad, CPU, STRIDED, phi::CastGradKernel, bool, uint8_t, int8_t, int16_t,
                   int32_t, int64_t, phi::float16, phi::bfloat16, float, double) {}
