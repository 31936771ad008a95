// A scheme spells out a convolution's gradient, for one tile, as a matrix product for each tap.
#pragma once

#include <array>
#include <vector>

#include "phi/infermeta/conv_geometry.h"
#include "simd/conv_grad_loops.h"

namespace phi::simd {

// For the filter's gradient, the source is the input and the target the result's gradient. For the
// input's, the source is the result's gradient, and the target is what is computed.
enum class Unknown { kInputGrad, kFilterGrad };

struct Scheme {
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

// For a two-dimensional convolution without groups.
Scheme MakeScheme(Unknown unknown, const ConvGeometry& g);

}  // namespace phi::simd
