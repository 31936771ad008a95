// The cpu backend is the oracle, so it accumulates in float64 whatever the dtype.
#pragma once

#include "impl/blocks/blocks.h"

namespace phi {

// `x` as float64, with its axes nested in `order`. It may be `x` itself, so it is only for reading.
inline DenseTensor Widen(const CPUContext& dev_ctx, const DenseTensor& x, const DDim& order) {
  if (x.dtype() == DataType::FLOAT64 && x.IsDenseIn(order)) return x;
  return Copy(dev_ctx, x, DataType::FLOAT64, order);
}

inline DenseTensor Widen(const CPUContext& dev_ctx, const DenseTensor& x) {
  return Widen(dev_ctx, x, DDim::Axes(x.rank()));
}

inline DenseTensor WideZeros(const CPUContext& dev_ctx, const DDim& dims, const DDim& order) {
  DenseTensor zeros = dev_ctx.Empty({DataType::FLOAT64, dims}, order);
  std::fill_n(zeros.data<double>(), zeros.numel(), 0.0);
  return zeros;
}

inline DenseTensor WideZeros(const CPUContext& dev_ctx, const DDim& dims) {
  return WideZeros(dev_ctx, dims, DDim::Axes(dims.size()));
}

// A float64 result that a kernel has made, as `dtype` and with its axes nested in `order`.
inline DenseTensor Narrow(const CPUContext& dev_ctx, const DenseTensor& wide, DataType dtype,
                          const DDim& order) {
  if (dtype == DataType::FLOAT64 && wide.IsDenseIn(order)) return wide;
  return Copy(dev_ctx, wide, dtype, order);
}

inline DenseTensor Narrow(const CPUContext& dev_ctx, const DenseTensor& wide, DataType dtype) {
  return Narrow(dev_ctx, wide, dtype, DDim::Axes(wide.rank()));
}

}  // namespace phi
