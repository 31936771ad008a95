// A scheme spells out a convolution, for one tile, as matrix products of signed sums. The plain one
// has a product for each tap; the others save multiplications by adding first.
#pragma once

#include <array>
#include <string_view>
#include <vector>

#include "phi/infermeta/conv_geometry.h"
#include "simd/scheme_loops.h"

namespace phi::simd {

enum class Method {
  kDirect,
  // Winograd's F(2, 2) along each axis: two taps whose windows overlap take three products for two
  // results. At a stride, such taps are a stride apart.
  kTapPairs,
  // One level of Strassen's algorithm, for a 1x1 filter: seven products for two pixels and two
  // halves of each side's channels, which must be even.
  kStrassen,
};

std::string_view NameOf(Method method);

// Which of the three tensors is computed. The source is the input, and the target the result,
// except for the input's gradient.
enum class Unknown { kResult, kInputGrad, kFilterGrad };

struct Scheme {
  struct Axis {
    int64_t tiles, source_step, target_step;
  };

  std::vector<Product> products;
  std::array<Axis, 2> axes;
  // Into how many runs a pixel's channels are cut.
  int64_t runs = 1;
  // The different sums of the filter.
  std::vector<Sum> matrices = {};
  // False if some pixels of the target are in no product, and so are 0.
  bool fills_target = true;
};

// A 1x1 convolution that reads every pixel is the same on one long row, where fewer tiles stick
// out.
ConvGeometry Flattened(ConvGeometry g);

// The multiplications of kTapPairs over those of kDirect.
double ShareWithTapPairs(Unknown unknown, const ConvGeometry& g);

// For a two-dimensional convolution without groups.
Scheme MakeScheme(Method method, Unknown unknown, const ConvGeometry& g);

}  // namespace phi::simd
