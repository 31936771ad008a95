// Checks that convolution and pooling share.
#pragma once

#include <climits>
#include <string>
#include <vector>

#include "phi/infermeta/channels.h"

namespace phi {

// One value for each spatial axis, from `least` up.
template <typename Values>
DDim PerAxis(const char* name, const Values& values, int spatial_rank, int least) {
  bool fits = static_cast<int>(values.size()) == spatial_rank;
  for (int64_t value : values) fits &= value >= least && value <= INT_MAX;
  PHI_CHECK(fits, name, " is [", Join(values), "]; expected ", spatial_rank,
            spatial_rank == 1 ? " value" : " values", " from ", least, " to ", INT_MAX);
  return DDim(values.begin(), values.end());
}

// Checks the rank of a batch of images, and returns its shape as [N, C, spatial...].
DDim ImageDims(const char* name, const DDim& dims, int spatial_rank,
               const std::string& data_format);

struct Padding {
  DDim before, after;
};

// `sizes`, `window` and `strides` hold one value for each spatial axis.
Padding ResolvePadding(const std::vector<int>& paddings, const std::string& padding_algorithm,
                       const DDim& sizes, const DDim& window, const DDim& strides);

inline DDim Spatial(const DDim& dims) { return dims.Slice(2, dims.size()); }

}  // namespace phi
