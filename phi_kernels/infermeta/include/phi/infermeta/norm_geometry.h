#pragma once

#include <string>
#include <vector>

#include "phi/infermeta/channels.h"

namespace phi::inline rt {

// The layer, RMS, instance and group norms all see a row-major [samples, groups, channels, pixels].
// Each group of each sample is a row with its own statistics; each channel has a scale and a bias.
struct NormGeometry {
  int64_t rows() const { return samples * groups; }
  int64_t length() const { return channels * pixels; }

  int64_t samples, groups, channels, pixels;
  ChannelFormat format = {};
  // False for rms_norm, which takes the mean to be 0. Its rows are single pixels.
  bool centered = true;
};

PHI_API NormGeometry ResolveLayerNorm(const DDim& x, int begin_norm_axis);
// `scale` is null if there is none.
PHI_API NormGeometry ResolveRmsNorm(const DDim& x, const MetaTensor* scale,
                                    const std::vector<int64_t>& normalized_shape);
PHI_API NormGeometry ResolveInstanceNorm(const DDim& x);
PHI_API NormGeometry ResolveGroupNorm(const DDim& x, int groups, const std::string& data_format);

PHI_API ChannelFormat LrnFormat(const std::string& data_format);

}  // namespace phi::inline rt
