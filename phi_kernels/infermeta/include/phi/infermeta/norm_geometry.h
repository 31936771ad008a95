#pragma once

#include <string>

#include "phi/infermeta/channels.h"

namespace phi::inline rt {

// layer_norm, instance_norm and group_norm all see a row-major [samples, groups, channels, pixels].
// Each group of each sample is a row with its own statistics; each channel has a scale and a bias.
struct NormGeometry {
  int64_t rows() const { return samples * groups; }
  int64_t length() const { return channels * pixels; }

  int64_t samples, groups, channels, pixels;
  ChannelFormat format = {};
};

PHI_API NormGeometry ResolveLayerNorm(const DDim& x, int begin_norm_axis);
PHI_API NormGeometry ResolveInstanceNorm(const DDim& x);
PHI_API NormGeometry ResolveGroupNorm(const DDim& x, int groups, const std::string& data_format);

PHI_API ChannelFormat LrnFormat(const std::string& data_format);

}  // namespace phi::inline rt
