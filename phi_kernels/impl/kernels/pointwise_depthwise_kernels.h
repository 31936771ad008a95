// pointwise_depthwise_conv2d, for any backend that has the convolution block.
#pragma once

#include "impl/blocks/blocks.h"
#include "phi/infermeta/pointwise_depthwise.h"
#include "phi/ops/pointwise_depthwise_conv2d.h"

namespace phi {

struct ConvLayer {
  const ConvGeometry& g;
  const DenseTensor& filter;
  Epilogue epilogue;
};

template <typename Context>
DenseTensor OneAfterTheOther(const Context& dev_ctx, const DenseTensor& image,
                             const ConvLayer& first, const ConvLayer& second) {
  const DenseTensor wide = ConvForward(dev_ctx, first.g, image, first.filter, first.epilogue);
  return ConvForward(dev_ctx, second.g, wide, second.filter, second.epilogue);
}

template <typename T, typename Context, auto kConvolve = OneAfterTheOther<Context>>
void PointwiseDepthwiseKernel(const Context& dev_ctx, const DenseTensor& input,
                              const DenseTensor& pointwise_filter,
                              const optional<DenseTensor>& pointwise_bias,
                              const DenseTensor& filter, const optional<DenseTensor>& bias,
                              const std::vector<int>& strides, const std::vector<int>& paddings,
                              const std::string& padding_algorithm, const std::string& data_format,
                              const std::string& pointwise_activation,
                              const std::string& activation, DenseTensor* out) {
  const auto [first, second] =
      ResolvePointwiseDepthwise(input.dims(), pointwise_filter.dims(), filter.dims(), strides,
                                paddings, padding_algorithm, data_format);
  const auto epilogue = [](const optional<DenseTensor>& term, const std::string& name) {
    return Epilogue{term ? &*term : nullptr, nullptr, ResolveActivation(name, nullptr, nullptr)};
  };
  *out = first.format.ToCall(
      kConvolve(dev_ctx, first.format.ToChannelsFirst(input),
                {first, pointwise_filter, epilogue(pointwise_bias, pointwise_activation)},
                {second, filter, epilogue(bias, activation)}));
}

}  // namespace phi
