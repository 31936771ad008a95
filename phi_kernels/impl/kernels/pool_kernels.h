// The pooling kernels, for any backend that has the pooling blocks.
#pragma once

#include "impl/blocks/blocks.h"
#include "impl/host/pool_by_pixels.h"
#include "impl/kernels/kernel_family.h"
#include "phi/ops/pool2d.h"
#include "phi/ops/pool2d_grad.h"
#include "phi/ops/pool3d.h"
#include "phi/ops/pool3d_grad.h"

namespace phi {

template <typename C, auto kForward = PoolForward<C>>
struct PoolFamily {
  using Context = C;

  template <typename T>
  static void Run(const Context& dev_ctx, const auto& args, DenseTensor* const* outputs) {
    const PoolGeometry g = PoolGeometryOf(args);
    const DenseTensor x = g.format.ToChannelsFirst(args.x);
    if constexpr (std::is_integral_v<T>) {
      const DenseTensor pixels = InOrder(dev_ctx, x, ChannelsLastOrder(x.rank()));
      *outputs[0] = g.format.ToCall(PoolByPixels(dev_ctx, g, pixels));
    } else {
      *outputs[0] = g.format.ToCall(kForward(dev_ctx, g, x));
    }
  }
};

template <typename C>
struct PoolGradFamily {
  using Context = C;

  template <typename T>
  static void Run(const Context& dev_ctx, const auto& args, DenseTensor* const* outputs) {
    const PoolGeometry g = PoolGeometryOf(args);
    *outputs[0] = g.format.ToCall(PoolBackward(dev_ctx, g, g.format.ToChannelsFirst(args.x),
                                               g.format.ToChannelsFirst(args.out_grad)));
  }
};

// These two hold the only lists of the pools: no backend names one.
template <typename Context, typename... Floats>
void RegisterPoolKernels(Module& module, DataLayout layout, auto describe) {
  RegisterFamily<PoolFamily<Context>, Floats...>(module, layout, describe, ops::pool2d{},
                                                 ops::pool3d{});
  RegisterFamily<PoolGradFamily<Context>, Floats...>(module, layout, describe, ops::pool2d_grad{},
                                                     ops::pool3d_grad{});
}

// For a host backend.
template <typename Context>
void RegisterQuantizedPoolKernels(Module& module, DataLayout layout) {
  RegisterFamily<PoolFamily<Context>, int8_t, uint8_t>(
      module, layout, [](Kernel* kernel) { kernel->Honours(extra::onednn_data_type); },
      ops::pool2d{}, ops::pool3d{});
}

}  // namespace phi
