#include "onednn/primitives/epilogue.h"

#include "impl/blocks/blocks.h"
#include "impl/blocks/elementwise_map.h"
#include "onednn/backend.h"

namespace phi {

dnnl::post_ops onednn::PostOps(const Epilogue& epilogue) {
  dnnl::post_ops steps;
  if (epilogue.residual) steps.append_sum();
  return steps;
}

DenseTensor onednn::Activated(const OneDNNContext& dev_ctx, DenseTensor sums,
                              const Activation& activation) {
  if (!activation.kind) return sums;
  const Step steps[] = {StepOf(activation)};
  const DenseTensor* inputs[] = {&sums};
  MapInto(dev_ctx, steps, inputs, sums, sums.AxisOrder());
  return sums;
}

template <>
DenseTensor ApplyEpilogue(const OneDNNContext& dev_ctx, DenseTensor result,
                          const Epilogue& epilogue) {
  if (epilogue.bias) {
    DDim per_channel = DDim::Filled(result.rank(), 1);
    per_channel[1] = result.dims()[1];
    result = Binary(dev_ctx, BinaryOp::kAdd, result, epilogue.bias->Reshaped(per_channel));
  }
  if (epilogue.residual) result = Binary(dev_ctx, BinaryOp::kAdd, result, *epilogue.residual);
  return onednn::Activated(dev_ctx, result, epilogue.activation);
}

}  // namespace phi
