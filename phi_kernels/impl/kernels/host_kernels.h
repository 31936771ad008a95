// Kernels that loop over host memory themselves, and that the host backends share.
#pragma once

#include <unistd.h>

#include <cmath>
#include <numbers>

#include "impl/kernels/movement.h"
#include "phi/infermeta/ranges.h"
#include "phi/ops/arange.h"
#include "phi/ops/fused_transpose.h"
#include "phi/ops/gaussian.h"
#include "phi/ops/shape.h"

namespace phi {
namespace host {

// Number `index` of the SplitMix64 sequence, as a fraction in (0, 1]. No state links the numbers,
// so threads may take any share of them.
inline double UniformAt(uint64_t seed, uint64_t index) {
  uint64_t bits = seed + (index + 1) * 0x9e3779b97f4a7c15;
  bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9;
  bits = (bits ^ (bits >> 27)) * 0x94d049bb133111eb;
  return static_cast<int64_t>(((bits ^ (bits >> 31)) >> 11) + 1) * 0x1p-53;
}

inline uint64_t FreshSeed() {
  uint64_t seed;
  if (getentropy(&seed, sizeof seed) != 0) Throw(ErrorCode::kInternal, "the system gave no seed");
  return seed;
}

// (x + before) * scale + after, in place, made fit for conversion to `dtype`.
template <typename T>
void Rescale(T* values, int64_t count, T before, T scale, T after, DataType dtype) {
  const T lowest = dtype == DataType::INT8 ? -128 : 0;
  ParallelFor(count, 1, [=](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) {
      const T value = (values[i] + before) * scale + after;
      if (IsFloating(dtype)) {
        values[i] = value;
      } else {
        values[i] = std::isnan(value) ? 0 : std::rint(std::clamp(value, lowest, lowest + 255));
      }
    }
  });
}

}  // namespace host

template <typename T, typename Context>
void ArangeKernel(const Context& dev_ctx, const Scalar& start, const Scalar& end,
                  const Scalar& step, DataType dtype, DenseTensor* out) {
  *out = dev_ctx.Empty(*out);
  VisitDataType(dtype, [&]<typename To>(DataTypeTraits<To>) {
    const auto write = [to = out->data<To>(), count = out->numel()](auto first, auto stride) {
      for (int64_t i = 0; i < count; ++i) to[i] = static_cast<To>(RangeValue(first, stride, i));
    };
    if (AreIntegers(start, end, step)) return write(start.to<int64_t>(), step.to<int64_t>());
    write(start.to<double>(), step.to<double>());
  });
}

// The Box-Muller transform: two uniform numbers give two normal ones.
template <typename T, typename Context>
void GaussianKernel(const Context& dev_ctx, const IntArray& /*shape*/, double mean,
                    double deviation, int seed, DataType /*dtype*/, DenseTensor* out) {
  T* values = dev_ctx.template Alloc<T>(out);
  const int64_t count = out->numel();
  const uint64_t stream = seed ? static_cast<uint64_t>(seed) : host::FreshSeed();
  ParallelFor((count + 1) / 2, 100, [=](int64_t begin, int64_t end) {
    for (int64_t i = 2 * begin; i < 2 * end; i += 2) {
      const double radius = deviation * std::sqrt(-2 * std::log(host::UniformAt(stream, i)));
      const double angle = 2 * std::numbers::pi * host::UniformAt(stream, i + 1);
      values[i] = static_cast<T>(mean + radius * std::cos(angle));
      if (i + 1 < count) values[i + 1] = static_cast<T>(mean + radius * std::sin(angle));
    }
  });
}

template <typename T, typename Context>
void ShapeKernel(const Context& dev_ctx, const DenseTensor& input, DenseTensor* out) {
  std::ranges::copy(input.dims(), dev_ctx.template Alloc<int32_t>(out));
}

template <typename T, typename Context>
void FusedTransposeKernel(const Context& dev_ctx, const DenseTensor& x,
                          const std::vector<int>& axis, const std::vector<int>& fused_squeeze2_axes,
                          const std::vector<int>& /*fused_unsqueeze2_axes*/,
                          const std::vector<int>& /*fused_reshape2_shape*/, float scale,
                          float shift, const std::string& output_data_type, DenseTensor* out) {
  const DDim dims = WithoutUnitAxes("fused_squeeze2_axes", x.dims(), ToInt64(fused_squeeze2_axes));
  const DenseTensor view =
      movement::WithUnitAxes(x, dims).Permuted(ResolveAxes("axis", ToInt64(axis), dims.size()));
  const DDim order = DDim::Axes(view.rank());
  const DataType dtype = out->dtype();
  if (scale == 1 && shift == 0 && (dtype == x.dtype() || IsFloating(dtype))) {
    *out = Copy(dev_ctx, view, dtype, order).Reshaped(out->dims());
    return;
  }
  const bool dequantizes = output_data_type == "fp32", is_wide = x.dtype() == DataType::FLOAT64;
  const float before = dequantizes ? -shift : 0, after = dequantizes ? 0 : shift;
  DenseTensor values = Copy(dev_ctx, view, is_wide ? x.dtype() : DataType::FLOAT32, order);
  if (is_wide) {
    host::Rescale<double>(values.data<double>(), x.numel(), before, scale, after, dtype);
  } else {
    host::Rescale<float>(values.data<float>(), x.numel(), before, scale, after, dtype);
  }
  if (values.dtype() != dtype) values = Copy(dev_ctx, values, dtype, order);
  *out = values.Reshaped(out->dims());
}

}  // namespace phi
