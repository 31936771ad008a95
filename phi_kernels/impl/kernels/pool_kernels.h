// The pooling kernels, for any backend that has the pooling blocks.
#pragma once

#include "impl/blocks/blocks.h"
#include "impl/host/pool_by_pixels.h"
#include "phi/ops/pool2d.h"
#include "phi/ops/pool2d_grad.h"
#include "phi/ops/pool3d.h"
#include "phi/ops/pool3d_grad.h"

namespace phi {

template <typename T, typename Context>
DenseTensor Pool(const Context& dev_ctx, const DenseTensor& x, const PoolAttrs& attrs) {
  const PoolGeometry g = ResolvePool(x.dims(), attrs);
  const DenseTensor image = g.format.ToChannelsFirst(x);
  if constexpr (std::is_integral_v<T>) {
    return g.format.ToCall(
        PoolByPixels(dev_ctx, g, InOrder(dev_ctx, image, ChannelsLastOrder(x.rank()))));
  } else {
    return g.format.ToCall(PoolForward(dev_ctx, g, image));
  }
}

template <typename Context>
DenseTensor PoolGrad(const Context& dev_ctx, const DenseTensor& x, const DenseTensor& out_grad,
                     const PoolAttrs& attrs) {
  const PoolGeometry g = ResolvePool(x.dims(), attrs);
  return g.format.ToCall(
      PoolBackward(dev_ctx, g, g.format.ToChannelsFirst(x), g.format.ToChannelsFirst(out_grad)));
}

template <typename T, typename Context>
void Pool2dKernel(const Context& dev_ctx, const DenseTensor& x, const IntArray& kernel_size,
                  const std::vector<int>& strides, const std::vector<int>& paddings, bool ceil_mode,
                  bool exclusive, const std::string& data_format, const std::string& pooling_type,
                  bool global_pooling, bool adaptive, const std::string& padding_algorithm,
                  DenseTensor* out) {
  *out = Pool<T>(dev_ctx, x,
                 {2,
                  {kernel_size.begin(), kernel_size.end()},
                  strides,
                  paddings,
                  ceil_mode,
                  exclusive,
                  data_format,
                  pooling_type,
                  global_pooling,
                  adaptive,
                  padding_algorithm});
}

template <typename T, typename Context>
void Pool2dGradKernel(const Context& dev_ctx, const DenseTensor& x, const DenseTensor& /*out*/,
                      const DenseTensor& out_grad, const IntArray& kernel_size,
                      const std::vector<int>& strides, const std::vector<int>& paddings,
                      bool ceil_mode, bool exclusive, const std::string& data_format,
                      const std::string& pooling_type, bool global_pooling, bool adaptive,
                      const std::string& padding_algorithm, DenseTensor* x_grad) {
  *x_grad = PoolGrad(dev_ctx, x, out_grad,
                     {2,
                      {kernel_size.begin(), kernel_size.end()},
                      strides,
                      paddings,
                      ceil_mode,
                      exclusive,
                      data_format,
                      pooling_type,
                      global_pooling,
                      adaptive,
                      padding_algorithm});
}

template <typename T, typename Context>
void Pool3dKernel(const Context& dev_ctx, const DenseTensor& x, const std::vector<int>& kernel_size,
                  const std::vector<int>& strides, const std::vector<int>& paddings, bool ceil_mode,
                  bool exclusive, const std::string& data_format, const std::string& pooling_type,
                  bool global_pooling, bool adaptive, const std::string& padding_algorithm,
                  DenseTensor* out) {
  *out = Pool<T>(dev_ctx, x,
                 {3,
                  {kernel_size.begin(), kernel_size.end()},
                  strides,
                  paddings,
                  ceil_mode,
                  exclusive,
                  data_format,
                  pooling_type,
                  global_pooling,
                  adaptive,
                  padding_algorithm});
}

template <typename T, typename Context>
void Pool3dGradKernel(const Context& dev_ctx, const DenseTensor& x, const DenseTensor& /*out*/,
                      const DenseTensor& out_grad, const std::vector<int>& kernel_size,
                      const std::vector<int>& strides, const std::vector<int>& paddings,
                      bool ceil_mode, bool exclusive, const std::string& data_format,
                      const std::string& pooling_type, bool global_pooling, bool adaptive,
                      const std::string& padding_algorithm, DenseTensor* x_grad) {
  *x_grad = PoolGrad(dev_ctx, x, out_grad,
                     {3,
                      {kernel_size.begin(), kernel_size.end()},
                      strides,
                      paddings,
                      ceil_mode,
                      exclusive,
                      data_format,
                      pooling_type,
                      global_pooling,
                      adaptive,
                      padding_algorithm});
}

}  // namespace phi
