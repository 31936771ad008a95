// Kernels that loop over host memory themselves, and that the host backends share.
#pragma once

#include <cmath>

#include "impl/kernels/movement.h"
#include "phi/infermeta/ranges.h"
#include "phi/ops/arange.h"
#include "phi/ops/fused_transpose.h"
#include "phi/ops/shape.h"

namespace phi {
namespace host {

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
