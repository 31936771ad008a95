// Which calls cuDNN and cuBLASLt get, and the numbers in their descriptors. These are pure
// functions. Each throws kUnsupported for a call that has to go to a native kernel.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "phi/infermeta/conv_geometry.h"
#include "phi/infermeta/pool_geometry.h"

namespace phi::cuda {

// cuDNN takes at least four axes and no empty one, and counts elements in an int.
struct TensorPlan {
  std::vector<int> dims, strides;
};

// A tensor without gaps. A single spatial axis gets another, of size 1, ahead of it.
TensorPlan PlanTensor(const DDim& dims, bool channels_last);

// cuDNN has one padding for both ends of an axis.
struct ConvPlan {
  TensorPlan input, filter, output;
  std::vector<int> pads, strides, dilations;
  int groups;
};

ConvPlan PlanConv(const ConvGeometry& g, bool channels_last);

// Whether the convolution is one matrix product over pixels whose channels are last.
bool IsPointwise(const ConvGeometry& g);

struct PoolPlan {
  TensorPlan input, output;
  std::vector<int> window, pads, strides;
};

PoolPlan PlanPool(const PoolGeometry& g, bool channels_last);

// [rows, length, 1, 1].
TensorPlan PlanSoftmax(const DDim& matrix);

// cuBLASLt is column-major, where a row-major matrix reads as its transpose. So C = A B is asked
// for as C' = B' A', and this describes how one operand's memory gives its transpose.
struct OperandPlan {
  // Of the column-major matrix in memory, before `transposed` is applied.
  int64_t rows, columns, leading, batch_stride;
  bool transposed;
};

// `dims` and `strides` are [batch..., rows, columns], broadcast to the product's batch. There is no
// plan if the operand has to be copied first.
std::optional<OperandPlan> PlanOperand(const DDim& dims, const DDim& strides);

// The largest power of two, up to 256, that divides the address of every column.
uint32_t AlignmentOf(const void* data, const OperandPlan& plan, size_t element_bytes);

// Refuses a product of these sizes that is empty or too large.
void CheckProductSize(const DDim& result, int64_t depth);

}  // namespace phi::cuda
