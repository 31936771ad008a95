// view_blocks.h for every backend whose tensors lie in host memory.
#pragma once

#include <cstring>

#include "phi/core/strided.h"
#include "view_blocks.h"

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
void Accumulate(const Context&, const DenseTensor& source, DenseTensor target) {
  const DDim order = source.AxisOrder();
  const auto add = [&]<typename T>(T* to) {
    const T* from = source.data<T>();
    ForEachOffset<2>(source.dims().Permuted(order),
                     {source.strides().Permuted(order), target.strides().Permuted(order)},
                     [&](auto at) { to[at[1]] += from[at[0]]; });
  };
  if (target.dtype() == DataType::FLOAT64) return add(target.data<double>());
  add(target.data<float>());
}

}  // namespace phi
