// The interpolation kernels, for any backend that has the ResampleAxis block.
#pragma once

#include "impl/blocks/blocks.h"
#include "phi/infermeta/resampling.h"
#include "phi/ops/bicubic_interp.h"
#include "phi/ops/bicubic_interp_grad.h"
#include "phi/ops/bilinear_interp.h"
#include "phi/ops/bilinear_interp_grad.h"
#include "phi/ops/linear_interp.h"
#include "phi/ops/linear_interp_grad.h"
#include "phi/ops/nearest_interp.h"
#include "phi/ops/nearest_interp_grad.h"
#include "phi/ops/resize.h"
#include "phi/ops/resize_grad.h"
#include "phi/ops/trilinear_interp.h"
#include "phi/ops/trilinear_interp_grad.h"

namespace phi {

// [outer, length, inner] to [outer, taps.size(), inner], both row-major and not empty.
template <typename Context>
DenseTensor ResampleAxis(const Context& dev_ctx, const Taps& taps, const DenseTensor& x);

// The result has the axis order of x. With `backward`, x is the gradient of r's output.
template <typename Context>
DenseTensor Resample(const Context& dev_ctx, const Resampling& r, const DenseTensor& x,
                     bool backward) {
  const DDim order = x.AxisOrder(), &target = backward ? r.input : r.output;
  if (x.numel() == 0) return Full(dev_ctx, {x.dtype(), target}, 0);
  // An impossible size should fail before its tables of taps have filled the memory.
  if (product(target) > 1 << 26) dev_ctx.Empty({x.dtype(), target});
  DenseTensor values = InOrder(dev_ctx, x, order).Permuted(order);
  const auto resample = [&](int place) {
    const int axis = order[place];
    if (!r.positions[axis]) return;
    Taps taps = r.TapsAlong(axis);
    if (backward) taps = taps.Transposed(r.input[axis]);
    DDim dims = values.dims();
    const DDim folded{product(dims.Slice(0, place)), dims[place],
                      product(dims.Slice(place + 1, x.rank()))};
    dims[place] = target[axis];
    values = ResampleAxis(dev_ctx, taps, values.Reshaped(folded)).Reshaped(dims);
  };
  // Inner axes cost most for each element, so they get the tensor at its smallest.
  const auto grows = [&](int place) { return target[order[place]] > x.dims()[order[place]]; };
  for (int place = 0; place < x.rank(); ++place) {
    if (!grows(place)) resample(place);
  }
  for (int place = x.rank() - 1; place >= 0; --place) {
    if (grows(place)) resample(place);
  }
  if (values.storage() == x.storage()) return Copy(dev_ctx, x, x.dtype(), order);
  return values.Permuted(InversePermutation(order));
}

#define PHI_INTERP_KERNELS(Name)                                                                 \
  template <typename T, typename Context>                                                        \
  void Name##InterpKernel(const Context& dev_ctx, const DenseTensor& x,                          \
                          const std::string& data_format, int out_d, int out_h, int out_w,       \
                          const std::vector<double>& scale, const std::string& interp_method,    \
                          bool align_corners, int align_mode, DenseTensor* output) {             \
    *output = Resample(dev_ctx, ResolveInterp(x.dims(), PHI_INTERP_ATTRS), x, false);            \
  }                                                                                              \
  template <typename T, typename Context>                                                        \
  void Name##InterpGradKernel(const Context& dev_ctx, const DenseTensor& x,                      \
                              const DenseTensor& output_grad, const std::string& data_format,    \
                              int out_d, int out_h, int out_w, const std::vector<double>& scale, \
                              const std::string& interp_method, bool align_corners,              \
                              int align_mode, DenseTensor* x_grad) {                             \
    *x_grad = Resample(dev_ctx, ResolveInterp(x.dims(), PHI_INTERP_ATTRS), output_grad, true);   \
  }

PHI_INTERP_KERNELS(Linear)
PHI_INTERP_KERNELS(Bilinear)
PHI_INTERP_KERNELS(Trilinear)
PHI_INTERP_KERNELS(Bicubic)
PHI_INTERP_KERNELS(Nearest)

template <typename T, typename Context>
void ResizeKernel(const Context& dev_ctx, const DenseTensor& x, const IntArray& sizes,
                  const std::vector<double>& scales, const std::string& mode,
                  const std::string& coordinate_transformation_mode,
                  const std::string& nearest_mode, double cubic_coeff_a, bool exclude_outside,
                  bool antialias, DenseTensor* out) {
  const ResizeAttrs attrs{
      sizes,         scales,          mode,     coordinate_transformation_mode, nearest_mode,
      cubic_coeff_a, exclude_outside, antialias};
  *out = Resample(dev_ctx, ResolveResize(x.dims(), attrs), x, false);
}

template <typename T, typename Context>
void ResizeGradKernel(const Context& dev_ctx, const DenseTensor& x, const DenseTensor& out_grad,
                      const IntArray& sizes, const std::vector<double>& scales,
                      const std::string& mode, const std::string& coordinate_transformation_mode,
                      const std::string& nearest_mode, double cubic_coeff_a, bool exclude_outside,
                      bool antialias, DenseTensor* x_grad) {
  const ResizeAttrs attrs{
      sizes,         scales,          mode,     coordinate_transformation_mode, nearest_mode,
      cubic_coeff_a, exclude_outside, antialias};
  *x_grad = Resample(dev_ctx, ResolveResize(x.dims(), attrs), out_grad, true);
}

}  // namespace phi
