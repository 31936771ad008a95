// view_blocks.h for every backend whose tensors lie in host memory.
#pragma once

#include <cstring>

#include "impl/blocks/view_blocks.h"
#include "phi/core/strided.h"

namespace phi {

template <typename Context>
void Paste(const Context&, const DenseTensor& source, DenseTensor target) {
  CopyInto(source, &target);
}

template <typename Context>
void Fill(const Context&, const Scalar& value, DenseTensor target) {
  alignas(8) char element[8];
  VisitDataType(target.dtype(), [&]<typename T>(DataTypeTraits<T>) {
    const T converted = value.to<T>();
    std::memcpy(element, &converted, sizeof(T));
  });
  CopyInto(DenseTensor(target, target.storage(), element, DDim::Filled(target.rank(), 0)), &target);
}

template <typename Context>
void Accumulate(const Context& dev_ctx, const DenseTensor& source, DenseTensor target) {
  const auto add = [](const auto* from, const DenseTensor& terms, auto* to, const DDim& strides) {
    const DDim order = terms.AxisOrder();
    ForEachOffset<2>(terms.dims().Permuted(order),
                     {terms.strides().Permuted(order), strides.Permuted(order)},
                     [&](auto at) { to[at[1]] += from[at[0]]; });
  };
  if (target.dtype() == DataType::FLOAT64) {
    return add(source.data<double>(), source, target.data<double>(), target.strides());
  }
  DDim distinct = target.dims();
  for (int axis = 0; axis < target.rank(); ++axis) {
    if (target.strides()[axis] == 0 && distinct[axis] > 1) distinct[axis] = 1;
  }
  constexpr int64_t kLongestFloat32Sum = 32;
  if (target.numel() <= kLongestFloat32Sum * product(distinct)) {
    return add(source.data<float>(), source, target.data<float>(), target.strides());
  }
  DenseTensor sums = dev_ctx.Empty({DataType::FLOAT64, distinct});
  std::fill_n(sums.data<double>(), sums.numel(), 0.0);
  add(source.data<float>(), source, sums.data<double>(), sums.BroadcastTo(target.dims()).strides());
  add(sums.data<double>(), sums, target.data<float>(), target.strides());
}

}  // namespace phi
