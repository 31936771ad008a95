// A convolution's gradients as one matrix product for each tap, without copying any window.
//
// The tap (i, j) joins the result's pixel (y, x) to the input's (y * stride + i - pad, ...),
// through its own matrix W of channels. So the input's gradient gets dy W there, and W's is the sum
// of dy^T x over all such pairs. Both images are cut into tiles such that every tile has the same
// pairs, counted from its corner. A tile of dy is one pixel, and one of x is a stride square.
#pragma once

#include <array>
#include <vector>

#include "phi/infermeta/conv_geometry.h"
#include "simd/conv_grad_loops.h"

namespace phi::simd {

enum class ConvPass { kForward, kInputGrad, kFilterGrad };

// For the filter's gradient, the source is the input and the target the result's gradient. For the
// input's, the source is the result's gradient, and the target is what is computed.
struct ImplicitGemm {
  struct Axis {
    int64_t tiles, source_step, target_step;
  };

  std::vector<Product> products;
  std::array<Axis, 2> axes;
  // False if some pixels of the target are in no product, and so are 0.
  bool fills_target = true;
};

// A 1x1 convolution that reads every pixel is the same on one long row, where fewer tiles stick
// out.
ConvGeometry Flattened(ConvGeometry g);

// For a gradient of a two-dimensional convolution without groups.
ImplicitGemm ToImplicitGemm(ConvPass pass, const ConvGeometry& g);

}  // namespace phi::simd
