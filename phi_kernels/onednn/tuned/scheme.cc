#include "onednn/tuned/scheme.h"

#include <set>

namespace phi::simd {
namespace {

int64_t FloorDiv(int64_t a, int64_t b) { return a / b - (a % b < 0); }

// Along one axis, a tap multiplies a source pixel and adds to a target pixel.
struct AxisScheme {
  struct Tap {
    int64_t source, target;
  };

  Scheme::Axis axis;
  std::vector<Tap> taps;
};

// A tile of the input's gradient is a stride long, and each tap adds to one of its pixels. So
// nothing is multiplied by the zeros that a transposed convolution would insert.
AxisScheme Along(Unknown unknown, const ConvGeometry& g, int axis) {
  const int64_t stride = g.strides[axis];
  const bool is_backward = unknown == Unknown::kInputGrad;
  AxisScheme scheme{is_backward ? Scheme::Axis{(g.input[axis + 2] - 1) / stride + 1, 1, stride}
                                : Scheme::Axis{g.output[axis + 2], stride, 1},
                    {}};
  for (int64_t tap = 0; tap < g.filter[axis + 2]; ++tap) {
    const int64_t offset = tap * g.dilations[axis] - g.pad_before[axis];
    const int64_t tile = FloorDiv(offset, stride);
    scheme.taps.push_back(is_backward ? AxisScheme::Tap{-tile, offset - tile * stride}
                                      : AxisScheme::Tap{offset, 0});
  }
  return scheme;
}

}  // namespace

ConvGeometry Flattened(ConvGeometry g) {
  const DDim ones{1, 1};
  if (g.filter.Slice(2, 4) != ones || g.strides != ones ||
      g.input.Slice(2, 4) != g.output.Slice(2, 4)) {
    return g;
  }
  g.input[3] = g.output[3] = g.input[2] * g.input[3];
  g.input[2] = g.output[2] = 1;
  return g;
}

Scheme MakeScheme(Unknown unknown, const ConvGeometry& g) {
  const AxisScheme down = Along(unknown, g, 0), across = Along(unknown, g, 1);
  Scheme scheme{.products = {}, .axes = {down.axis, across.axis}};
  std::set<std::pair<int64_t, int64_t>> targets;
  for (const AxisScheme::Tap& row : down.taps) {
    for (const AxisScheme::Tap& column : across.taps) {
      scheme.products.push_back({{row.source, column.source},
                                 {row.target, column.target},
                                 targets.emplace(row.target, column.target).second});
    }
  }
  scheme.fills_target = std::ssize(targets) / down.axis.target_step == across.axis.target_step;
  return scheme;
}

}  // namespace phi::simd
