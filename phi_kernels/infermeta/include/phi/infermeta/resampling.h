// Interpolation is separable: each axis in turn is multiplied by a sparse matrix.
#pragma once

#include <array>
#include <functional>
#include <string>
#include <vector>

#include "phi/core/attribute.h"

namespace phi::inline rt {

// Element i of the result is the sum of the taps from starts[i] up to starts[i + 1].
struct PHI_API Taps {
  struct Tap {
    int64_t source;
    double weight;
  };

  int64_t size() const { return starts.size() - 1; }
  // The taps of the gradient, for an input with that many elements.
  Taps Transposed(int64_t sources) const;

  std::vector<int64_t> starts{0};
  std::vector<Tap> taps;
  // Whether each element has one tap, of weight 1.
  bool picks = false;
};

// A checked interpolation. Axes are in the call's order.
struct PHI_API Resampling {
  enum Filter { kNearest, kLinear, kCubic };

  Taps TapsAlong(int axis) const;

  DDim input, output;
  Filter filter = kNearest;
  // Where an element of the result lies in the input; for kNearest, a whole number. An axis
  // without a function is left as it is.
  std::array<std::function<double(int64_t)>, DDim::kMaxRank> positions = {};
  // Above 1 where the filter is stretched against aliasing.
  std::array<double, DDim::kMaxRank> widths = {};
  double cubic_coefficient = -0.75;
  // Whether samples beyond the edge are dropped, rather than taken from the edge.
  bool exclude_outside = false;
};

struct InterpAttrs {
  const std::string& data_format;
  int out_d, out_h, out_w;
  const std::vector<double>& scale;
  const std::string& interp_method;
  bool align_corners;
  int align_mode;
};

// The attributes that Paddle's five operators and their gradients share.
#define PHI_INTERP_PARAMETERS                                                                \
  const std::string &data_format, int out_d, int out_h, int out_w,                           \
      const std::vector<double>&scale, const std::string &interp_method, bool align_corners, \
      int align_mode
#define PHI_INTERP_ATTRS \
  InterpAttrs { data_format, out_d, out_h, out_w, scale, interp_method, align_corners, align_mode }

struct ResizeAttrs {
  const IntArray& sizes;
  const std::vector<double>& scales;
  const std::string &mode, &coordinate_transformation_mode, &nearest_mode;
  double cubic_coeff_a;
  bool exclude_outside, antialias;
};

// Paddle's operators.
PHI_API Resampling ResolveInterp(const DDim& x, const InterpAttrs& attrs);
// ONNX's.
PHI_API Resampling ResolveResize(const DDim& x, const ResizeAttrs& attrs);

}  // namespace phi::inline rt
