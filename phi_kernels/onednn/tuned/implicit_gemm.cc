#include "onednn/tuned/implicit_gemm.h"

#include <algorithm>

namespace phi::simd {
namespace {

int64_t FloorDiv(int64_t a, int64_t b) { return a / b - (a % b < 0); }

// Along one axis, a tap multiplies a source pixel and adds to a target pixel.
struct AxisTaps {
  struct Tap {
    int64_t source, target;
    bool is_first;  // No earlier tap has that target.
  };

  ImplicitGemm::Axis axis;
  std::vector<Tap> taps;
};

// A tile of the input's gradient is a stride long, and each tap adds to one of its pixels. So
// nothing is multiplied by the zeros that a transposed convolution would insert.
AxisTaps Along(ConvPass pass, const ConvGeometry& g, int axis) {
  const int64_t stride = g.strides[axis];
  const bool is_backward = pass == ConvPass::kInputGrad;
  AxisTaps along{is_backward ? ImplicitGemm::Axis{(g.input[axis + 2] - 1) / stride + 1, 1, stride}
                             : ImplicitGemm::Axis{g.output[axis + 2], stride, 1},
                 {}};
  for (int64_t tap = 0; tap < g.filter[axis + 2]; ++tap) {
    const int64_t offset = tap * g.dilations[axis] - g.pad_before[axis];
    const int64_t tile = FloorDiv(offset, stride);
    const int64_t target = is_backward ? offset - tile * stride : 0;
    const bool is_first = !std::ranges::count(along.taps, target, &AxisTaps::Tap::target);
    along.taps.push_back({is_backward ? -tile : offset, target, is_first});
  }
  return along;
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

ImplicitGemm ToImplicitGemm(ConvPass pass, const ConvGeometry& g) {
  const AxisTaps down = Along(pass, g, 0), across = Along(pass, g, 1);
  ImplicitGemm gemm{.products = {}, .axes = {down.axis, across.axis}};
  gemm.products.reserve(down.taps.size() * across.taps.size());
  for (const AxisTaps::Tap& row : down.taps) {
    for (const AxisTaps::Tap& column : across.taps) {
      gemm.products.push_back({{row.source, column.source},
                               {row.target, column.target},
                               row.is_first && column.is_first});
    }
  }
  const int64_t targets = std::ranges::count(gemm.products, true, &Product::is_first);
  gemm.fills_target = targets / down.axis.target_step == across.axis.target_step;
  return gemm;
}

}  // namespace phi::simd
