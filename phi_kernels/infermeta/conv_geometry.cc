#include "phi/infermeta/conv_geometry.h"

#include "windows.h"

namespace phi::inline rt {
namespace {

// Everything but the shapes of the two images. `image` is the one that the call gives.
ConvGeometry ResolveWindow(const DDim& image, const DDim& filter, const ConvAttrs& attrs) {
  const int rank = attrs.spatial_rank;
  PHI_CHECK(filter.size() == rank + 2, "filter has shape ", filter, "; expected ", rank + 2,
            " axes: two of channels, then the window");
  PHI_CHECK(attrs.groups >= 1, "groups is ", attrs.groups, "; expected at least 1");
  ConvGeometry g;
  g.format = {IsChannelsLast(attrs.data_format, rank)};
  g.filter = filter;
  g.groups = attrs.groups;
  g.strides = PerAxis("strides", attrs.strides, rank, 1);
  g.dilations = PerAxis("dilations", attrs.dilations, rank, 1);
  if (attrs.padding_algorithm == "SAME") g.dilations = DDim::Filled(rank, 1);
  const DDim window = PerAxis("the window of filter", Spatial(filter), rank, 1);
  const Padding padding =
      ResolvePadding(attrs.paddings, attrs.padding_algorithm, Spatial(image), window, g.strides);
  g.pad_before = padding.before;
  g.pad_after = padding.after;
  PHI_CHECK(filter[0] % g.groups == 0, "filter has shape ", filter,
            "; expected a first size that is a multiple of groups, ", g.groups);
  PHI_CHECK(filter[1] <= MetaTensor::kMaxElements / g.groups, "filter has shape ", filter,
            ", which with groups ", g.groups, " makes too many channels");
  return g;
}

}  // namespace

ConvGeometry ResolveConv(const DDim& input, const DDim& filter, const ConvAttrs& attrs) {
  const DDim image = ImageDims("input", input, attrs.spatial_rank, attrs.data_format);
  ConvGeometry g = ResolveWindow(image, filter, attrs);
  PHI_CHECK(image[1] == filter[1] * g.groups, "input ", input, " (", attrs.data_format, ") has ",
            image[1], " channels, but filter ", filter, " with groups ", g.groups, " takes ",
            filter[1] * g.groups);
  g.input = image;
  g.output = {image[0], filter[0]};
  for (int axis = 0; axis < g.spatial_rank(); ++axis) {
    const int64_t padded = image[axis + 2] + g.pad_before[axis] + g.pad_after[axis];
    PHI_CHECK(padded >= g.Reach(axis), "filter ", filter, " with dilations ", g.dilations,
              " spans ", g.Reach(axis), " along spatial axis ", axis, ", but input ", input,
              " with its padding has only ", padded);
    g.output.push_back((padded - g.Reach(axis)) / g.strides[axis] + 1);
  }
  return g;
}

ConvGeometry ResolveConvTranspose(const DDim& x, const DDim& filter, const ConvAttrs& attrs,
                                  const std::vector<int>& output_padding,
                                  const IntArray& output_size) {
  const int rank = attrs.spatial_rank;
  const DDim image = ImageDims("x", x, rank, attrs.data_format);
  ConvGeometry g = ResolveWindow(image, filter, attrs);
  PHI_CHECK(image[1] == filter[0], "x ", x, " (", attrs.data_format, ") has ", image[1],
            " channels, but filter ", filter, " takes ", filter[0]);
  const DDim added = output_padding.empty() ? DDim::Filled(rank, 0)
                                            : PerAxis("output_padding", output_padding, rank, 0);
  const DDim wanted = output_size.size() ? PerAxis("output_size", output_size, rank, 1) : DDim();
  g.output = image;
  g.input = {image[0], filter[1] * g.groups};
  for (int axis = 0; axis < rank; ++axis) {
    const int64_t stride = g.strides[axis];
    const int64_t smallest =
        (image[axis + 2] - 1) * stride + g.Reach(axis) - g.pad_before[axis] - g.pad_after[axis];
    int64_t size = smallest + added[axis];
    if (wanted.size()) {
      size = wanted[axis];
      PHI_CHECK(size >= smallest && size < smallest + stride, "output_size is ", wanted,
                "; expected ", smallest, " to ", smallest + stride - 1, " along spatial axis ",
                axis);
    } else {
      const int64_t bound = std::max(stride, g.dilations[axis]);
      PHI_CHECK(added[axis] < bound, "output_padding is ", added, "; expected less than ", bound,
                ", the larger of stride and dilation, along spatial axis ", axis);
    }
    PHI_CHECK(size >= 1 && size <= INT_MAX, "x ", x, ", filter ", filter, " and paddings ",
              attrs.paddings, " give a size of ", size, " along spatial axis ", axis,
              "; expected 1 to ", INT_MAX);
    g.input.push_back(size);
    // A result that has room for one more window must not get one.
    if (size - smallest >= stride) g.pad_after[axis] -= size - smallest;
  }
  return g;
}

}  // namespace phi::inline rt
