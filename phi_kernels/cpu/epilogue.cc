#include "impl/host/fused_activation.h"
#include "wide.h"

namespace phi {

template <>
DenseTensor ApplyEpilogue(const CPUContext& dev_ctx, DenseTensor result, const Epilogue& epilogue) {
  if (!epilogue.bias && !epilogue.residual && !epilogue.activation.kind) return result;
  const DDim order = ChannelsLastOrder(result.rank());
  DenseTensor wide = Widen(dev_ctx, result, order);
  double* values = wide.data<double>();
  const auto add_repeating = [&](const DenseTensor& terms) {
    for (int64_t i = 0; i < wide.numel(); ++i) values[i] += terms.data<double>()[i % terms.numel()];
  };
  if (epilogue.bias) add_repeating(Widen(dev_ctx, *epilogue.bias));
  if (epilogue.residual) add_repeating(Widen(dev_ctx, *epilogue.residual, order));
  for (int64_t i = 0; i < wide.numel(); ++i) values[i] = Activate(epilogue.activation, values[i]);
  return Narrow(dev_ctx, wide, result.dtype(), result.AxisOrder());
}

}  // namespace phi
