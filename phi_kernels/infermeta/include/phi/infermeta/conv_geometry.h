#pragma once

#include <string>
#include <vector>

#include "phi/core/attribute.h"
#include "phi/infermeta/channels.h"

namespace phi::inline rt {

struct ConvAttrs {
  int spatial_rank;
  const std::vector<int>& strides;
  const std::vector<int>& paddings;
  const std::string& padding_algorithm;
  const std::vector<int>& dilations;
  int groups;
  const std::string& data_format;
};

// A checked convolution, with SAME and VALID resolved to explicit padding.
struct ConvGeometry {
  ChannelFormat format;
  DDim input, output;  // [N, C, spatial...]
  DDim filter;         // [output channels, input channels / groups, spatial...]
  DDim strides, dilations, pad_before, pad_after;
  int64_t groups = 1;

  int spatial_rank() const { return strides.size(); }
  // How far the dilated filter reaches along a spatial axis.
  int64_t Reach(int axis) const { return (filter[axis + 2] - 1) * dilations[axis] + 1; }
};

// Shapes come as the call has them.
PHI_API ConvGeometry ResolveConv(const DDim& input, const DDim& filter, const ConvAttrs& attrs);

// The convolution of which this transposed one is the input gradient: x is its `output`, and the
// result its `input`. `pad_after` is negative where the result reaches past the last window.
PHI_API ConvGeometry ResolveConvTranspose(const DDim& x, const DDim& filter, const ConvAttrs& attrs,
                                          const std::vector<int>& output_padding,
                                          const IntArray& output_size);

// From the generated Args of any convolution or gradient of one, once InferMeta has checked the
// rank of the filter.
template <typename Args>
ConvGeometry ConvGeometryOf(const Args& args) {
  const ConvAttrs attrs{args.filter.rank() - 2, args.strides,   args.paddings,
                        args.padding_algorithm, args.dilations, args.groups,
                        args.data_format};
  if constexpr (requires { args.output_padding; }) {
    return ResolveConvTranspose(args.x.dims(), args.filter.dims(), attrs, args.output_padding,
                                args.output_size);
  } else {
    return ResolveConv(args.input.dims(), args.filter.dims(), attrs);
  }
}

}  // namespace phi::inline rt
