#include "phi/infermeta/pointwise_depthwise.h"

#include <limits>

#include "phi/ops/pointwise_depthwise_conv2d.h"

namespace phi {
inline namespace rt {

PointwiseDepthwiseGeometry ResolvePointwiseDepthwise(
    const DDim& input, const DDim& pointwise_filter, const DDim& filter,
    const std::vector<int>& strides, const std::vector<int>& paddings,
    const std::string& padding_algorithm, const std::string& data_format) {
  const DDim& dims = pointwise_filter;
  PHI_CHECK(dims.size() == 4 && dims[0] > 0 && dims[0] <= std::numeric_limits<int>::max() &&
                dims[2] == 1 && dims[3] == 1,
            "pointwise_filter has shape ", dims,
            "; expected [C, input channels, 1, 1], with C from 1 to 2^31 - 1");
  const int channels = static_cast<int>(dims[0]);
  PHI_CHECK(filter.size() == 4 && filter[0] == channels && filter[1] == 1, "filter has shape ",
            filter, "; expected [", channels, ", 1, height, width]");
  static const std::vector<int> zeros{0, 0}, ones{1, 1};
  const ConvGeometry first =
      ResolveConv(input, dims, {2, ones, zeros, "EXPLICIT", ones, 1, data_format});
  return {first,
          ResolveConv(first.format.ToCall(first.output), filter,
                      {2, strides, paddings, padding_algorithm, ones, channels, data_format})};
}

}  // namespace rt

void PointwiseDepthwiseConv2dInferMeta(
    const InferContext& ctx, const MetaTensor& input, const MetaTensor& pointwise_filter,
    const MetaTensor* pointwise_bias, const MetaTensor& filter, const MetaTensor* bias,
    const std::vector<int>& strides, const std::vector<int>& paddings,
    const std::string& padding_algorithm, const std::string& data_format,
    const std::string& pointwise_activation, const std::string& activation, MetaTensor* out) {
  ctx.CheckOneDataType();
  for (const std::string* name : {&pointwise_activation, &activation}) {
    constexpr std::string_view kChoices[] = {"", "relu", "relu6", "hard_swish", "swish", "gelu"};
    PHI_CHECK(std::ranges::find(kChoices, *name) != std::end(kChoices),
              name == &activation ? "activation" : "pointwise_activation", " is '", *name,
              "'; expected '', 'relu', 'relu6', 'hard_swish', 'swish' or 'gelu'");
  }
  const ConvGeometry g =
      ResolvePointwiseDepthwise(input.dims(), pointwise_filter.dims(), filter.dims(), strides,
                                paddings, padding_algorithm, data_format)
          .depthwise;
  for (const MetaTensor* vector : {pointwise_bias, bias}) {
    if (vector) ctx.CheckShape(*vector, {g.groups}, "one for each output channel");
  }
  *out = {input.dtype(), g.format.ToCall(g.output)};
}

}  // namespace phi
