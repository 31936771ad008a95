#pragma once

#include "phi/core/device_context.h"
#include "phi/core/strided.h"

namespace phi {

// A copy of keys or labels as To. Unlike a backend's Copy, it takes every dtype.
template <typename To>
DenseTensor HostCast(const DeviceContext& dev_ctx, const DenseTensor& x, const DDim& order) {
  DenseTensor copy = dev_ctx.Empty({kDataTypeOf<To>, x.dims()}, order);
  const DenseTensor source = x.Permuted(order);
  VisitDataType(x.dtype(), [&]<typename From>(DataTypeTraits<From>) {
    const From* from = source.data<From>();
    To* to = copy.data<To>();
    ForEachOffset<1>(source.dims(), {source.strides()},
                     [&](auto at) { *to++ = static_cast<To>(from[at[0]]); });
  });
  return copy;
}

}  // namespace phi
