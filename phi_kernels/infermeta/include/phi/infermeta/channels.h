// `data_format` says where the channel axis is in a shape. It says nothing about memory.
#pragma once

#include <string>

#include "phi/core/dense_tensor.h"

namespace phi::inline rt {

// Checks `data_format` for a tensor with that many spatial axes.
PHI_API bool IsChannelsLast(const std::string& data_format, int spatial_rank);

// 0, 2, 3, ..., 1: the axes of [N, C, ...] with the channels moved to the end.
inline DDim ChannelsLastOrder(int rank) {
  DDim order{0};
  for (int axis = 2; axis < rank; ++axis) order.push_back(axis);
  order.push_back(1);
  return order;
}

// Converts between a call's own axis order and [N, C, ...], in which geometries are expressed.
// Tensors are only viewed, never copied.
struct ChannelFormat {
  bool channels_last = false;

  // The axes of [N, C, ...] in the order in which the call has them.
  DDim CallOrder(int rank) const {
    return channels_last ? ChannelsLastOrder(rank) : DDim::Axes(rank);
  }
  DDim ToChannelsFirst(const DDim& dims) const {
    return dims.Permuted(InversePermutation(CallOrder(dims.size())));
  }
  DDim ToCall(const DDim& dims) const { return dims.Permuted(CallOrder(dims.size())); }
  DenseTensor ToChannelsFirst(const DenseTensor& tensor) const {
    return channels_last ? tensor.Permuted(InversePermutation(CallOrder(tensor.rank()))) : tensor;
  }
  DenseTensor ToCall(const DenseTensor& tensor) const {
    return channels_last ? tensor.Permuted(CallOrder(tensor.rank())) : tensor;
  }
};

}  // namespace phi::inline rt
