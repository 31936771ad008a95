#pragma once

#include "phi/infermeta/conv_geometry.h"

namespace phi::inline rt {

// The two checked convolutions of pointwise_depthwise_conv2d.
struct PointwiseDepthwiseGeometry {
  ConvGeometry pointwise, depthwise;
};

PHI_API PointwiseDepthwiseGeometry
ResolvePointwiseDepthwise(const DDim& input, const DDim& pointwise_filter, const DDim& filter,
                          const std::vector<int>& strides, const std::vector<int>& paddings,
                          const std::string& padding_algorithm, const std::string& data_format);

}  // namespace phi::inline rt
