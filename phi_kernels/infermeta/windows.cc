#include "windows.h"

#include <string_view>

namespace phi {

bool rt::IsChannelsLast(const std::string& data_format, int spatial_rank) {
  // The commonest first, since a convolution asks six times.
  if (spatial_rank == 2 && std::string_view(data_format) == "NCHW") return false;
  constexpr std::string_view kFirst[] = {"NCL", "NCHW", "NCDHW"};
  constexpr std::string_view kLast[] = {"NLC", "NHWC", "NDHWC"};
  const auto first = kFirst[spatial_rank - 1], last = kLast[spatial_rank - 1];
  PHI_CHECK(data_format == first || data_format == last, "data_format is '", data_format,
            "'; expected '", first, "' or '", last, "'");
  return data_format == last;
}

DDim ImageDims(const char* name, const DDim& dims, int spatial_rank,
               const std::string& data_format) {
  const ChannelFormat format{IsChannelsLast(data_format, spatial_rank)};
  PHI_CHECK(dims.size() == spatial_rank + 2, name, " has shape ", dims, "; expected ",
            spatial_rank + 2, " axes, ", data_format);
  const DDim channels_first = format.ToChannelsFirst(dims);
  // With every factor below 2^31, no window arithmetic overflows.
  for (int64_t size : Spatial(channels_first)) {
    PHI_CHECK(size <= INT_MAX, name, " has shape ", dims, "; a spatial size is at most ", INT_MAX);
  }
  return channels_first;
}

Padding ResolvePadding(const std::vector<int>& paddings, const std::string& padding_algorithm,
                       const DDim& sizes, const DDim& window, const DDim& strides) {
  const int rank = sizes.size(), given = static_cast<int>(paddings.size());
  Padding padding{DDim::Filled(rank, 0), DDim::Filled(rank, 0)};
  if (padding_algorithm == "EXPLICIT") {
    PHI_CHECK((given == rank || given == 2 * rank) && std::ranges::min(paddings) >= 0,
              "paddings is ", paddings, "; expected ", rank, " or ", 2 * rank,
              " values, none negative");
    for (int axis = 0; axis < rank; ++axis) {
      padding.before[axis] = paddings[given == rank ? axis : 2 * axis];
      padding.after[axis] = paddings[given == rank ? axis : 2 * axis + 1];
    }
  } else if (padding_algorithm == "SAME") {
    for (int axis = 0; axis < rank; ++axis) {
      const int64_t count = (sizes[axis] + strides[axis] - 1) / strides[axis];
      const int64_t total =
          std::max<int64_t>((count - 1) * strides[axis] + window[axis] - sizes[axis], 0);
      padding.before[axis] = total / 2;
      padding.after[axis] = total - total / 2;
    }
  } else {
    PHI_CHECK(padding_algorithm == "VALID", "padding_algorithm is '", padding_algorithm,
              "'; expected 'EXPLICIT', 'SAME' or 'VALID'");
  }
  return padding;
}

}  // namespace phi
