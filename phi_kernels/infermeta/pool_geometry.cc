#include "phi/infermeta/pool_geometry.h"

#include "windows.h"

namespace phi::inline rt {
namespace {

void ResolveAdaptive(const DDim& x, const DDim& counts, PoolGeometry& g) {
  for (int axis = 0; axis < g.spatial_rank(); ++axis) {
    const int64_t size = g.input[axis + 2];
    PHI_CHECK(size > 0, "x has shape ", x,
              "; global and adaptive pooling need spatial sizes above 0");
    g.output.push_back(counts[axis]);
    g.kernel.push_back(size / counts[axis]);
    g.adaptive |= size % counts[axis] != 0;
  }
  g.strides = g.kernel;
  g.pad_before = g.pad_after = DDim::Filled(g.spatial_rank(), 0);
}

}  // namespace

PoolGeometry ResolvePool(const DDim& x, const PoolAttrs& attrs) {
  const int rank = attrs.spatial_rank;
  PHI_CHECK(attrs.pooling_type == "max" || attrs.pooling_type == "avg", "pooling_type is '",
            attrs.pooling_type, "'; expected 'max' or 'avg'");
  PoolGeometry g;
  g.input = ImageDims("x", x, rank, attrs.data_format);
  g.format = {IsChannelsLast(attrs.data_format, rank)};
  g.output = g.input.Slice(0, 2);
  g.is_max = attrs.pooling_type == "max";
  g.exclusive = attrs.exclusive;

  if (attrs.global_pooling || attrs.adaptive) {
    const DDim ones = DDim::Filled(rank, 1);
    // The padding has no effect here, but a misspelt one is still an error.
    ResolvePadding(attrs.paddings, attrs.padding_algorithm, ones, ones, ones);
    // As in Paddle, global_pooling sets kernel_size to the input's size, which adaptive then keeps.
    const DDim global = attrs.adaptive ? Spatial(g.input) : ones;
    ResolveAdaptive(
        x, attrs.global_pooling ? global : PerAxis("kernel_size", attrs.kernel_size, rank, 1), g);
    return g;
  }

  g.kernel = PerAxis("kernel_size", attrs.kernel_size, rank, 1);
  g.strides = PerAxis("strides", attrs.strides, rank, 1);
  const Padding padding = ResolvePadding(attrs.paddings, attrs.padding_algorithm, Spatial(g.input),
                                         g.kernel, g.strides);
  g.pad_before = padding.before;
  g.pad_after = padding.after;
  for (int axis = 0; axis < rank; ++axis) {
    const int64_t padded = g.input[axis + 2] + g.pad_before[axis] + g.pad_after[axis];
    const int64_t room = padded - g.kernel[axis] + (attrs.ceil_mode ? g.strides[axis] - 1 : 0);
    PHI_CHECK(room >= 0, "kernel_size is ", g.kernel, ", but along spatial axis ", axis, ", x ", x,
              " with its padding has only ", padded);
    g.output.push_back(room / g.strides[axis] + 1);
  }
  return g;
}

}  // namespace phi::inline rt
