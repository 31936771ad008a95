#include "plans.h"

#include <climits>

namespace phi::cuda {
namespace {

// NVIDIA says "2 Giga-elements"; this is the smaller way to read that.
constexpr int64_t kMostElements = 2'000'000'000;
constexpr int64_t kMostMatrices = 65535;
// Longer sums go to the native kernels, which keep them in float64.
constexpr int64_t kLargestWindow = 64, kLongestRow = 8192;
constexpr uintptr_t kBestAlignment = 256;

template <typename... Parts>
void Require(bool holds, const Parts&... otherwise) {
  if (!holds) Throw(ErrorCode::kUnsupported, otherwise...);
}

// One value for each spatial axis of a PlanTensor.
std::vector<int> Spatial(const DDim& values, int filler) {
  const DDim aligned = values.Aligned(std::max(values.size(), 2), filler);
  return {aligned.begin(), aligned.end()};
}

// cuDNN works out the size of the result, from one padding and rounding down. If that gives our
// size, then its windows are ours, whatever padding we have at the far end.
void RequireSameWindows(int64_t input, int64_t output, int64_t reach, int64_t stride, int64_t pad) {
  const int64_t padded = input + 2 * pad;
  Require(padded <= INT_MAX, "cuDNN takes no padded size over ", INT_MAX);
  Require(padded >= reach && (padded - reach) / stride + 1 == output,
          "cuDNN pads both ends alike and rounds down, which does not give ", output, " windows");
}

}  // namespace

TensorPlan PlanTensor(const DDim& dims, bool channels_last) {
  Require(product(dims) > 0, "cuDNN takes no empty tensor");
  Require(product(dims) <= kMostElements, "cuDNN takes at most ", kMostElements, " elements");
  DDim full = dims;
  while (full.size() < 4) full.insert(2, 1);
  const DDim strides =
      DenseStrides(full, channels_last ? ChannelsLastOrder(full.size()) : DDim::Axes(full.size()));
  return {{full.begin(), full.end()}, {strides.begin(), strides.end()}};
}

ConvPlan PlanConv(const ConvGeometry& g, bool channels_last) {
  for (int axis = 0; axis < g.spatial_rank(); ++axis) {
    RequireSameWindows(g.input[axis + 2], g.output[axis + 2], g.Reach(axis), g.strides[axis],
                       g.pad_before[axis]);
  }
  return {PlanTensor(g.input, channels_last),
          PlanTensor(g.filter, channels_last),
          PlanTensor(g.output, channels_last),
          Spatial(g.pad_before, 0),
          Spatial(g.strides, 1),
          Spatial(g.dilations, 1),
          static_cast<int>(g.groups)};
}

bool IsPointwise(const ConvGeometry& g) {
  for (int axis = 0; axis < g.spatial_rank(); ++axis) {
    if (g.filter[axis + 2] != 1 || g.strides[axis] != 1 || g.pad_before[axis] != 0 ||
        g.output[axis + 2] != g.input[axis + 2]) {
      return false;
    }
  }
  return g.groups == 1;
}

PoolPlan PlanPool(const PoolGeometry& g, bool channels_last) {
  Require(!g.adaptive, "cuDNN has no windows of unequal size");
  Require(!g.is_max, "cuDNN starts a maximum at a finite number, which hides a window of -inf");
  Require(!channels_last || g.spatial_rank() < 3, "cuDNN is not known to pool NDHWC");
  double terms = 1;
  for (int axis = 0; axis < g.spatial_rank(); ++axis) {
    RequireSameWindows(g.input[axis + 2], g.output[axis + 2], g.kernel[axis], g.strides[axis],
                       g.pad_before[axis]);
    Require(g.pad_before[axis] < g.kernel[axis], "cuDNN takes no window of padding alone");
    terms *= g.kernel[axis];
    Require(g.exclusive || g.Overhang(axis) == 0,
            "cuDNN would count the overhang of ceil_mode in an average");
  }
  Require(terms <= kLargestWindow, "cuDNN would add up a large window in float32");
  return {PlanTensor(g.input, channels_last), PlanTensor(g.output, channels_last),
          Spatial(g.kernel, 1), Spatial(g.pad_before, 0), Spatial(g.strides, 1)};
}

TensorPlan PlanSoftmax(const DDim& matrix) {
  const TensorPlan plan = PlanTensor(matrix, false);
  Require(matrix[1] <= kLongestRow, "cuDNN would add up a long row in float32");
  return plan;
}

std::optional<OperandPlan> PlanOperand(const DDim& dims, const DDim& strides) {
  const int batch_rank = dims.size() - 2;
  int64_t batch_stride = 0, matrices = 1;
  for (int axis = batch_rank - 1; axis >= 0; matrices *= dims[axis--]) {
    if (dims[axis] == 1) continue;
    if (matrices == 1) batch_stride = strides[axis];
    if (strides[axis] < 0 || strides[axis] != batch_stride * matrices) return std::nullopt;
  }
  for (const bool transposed : {false, true}) {
    const int along = batch_rank + !transposed, across = batch_rank + transposed;
    const int64_t leading = dims[across] == 1 ? dims[along] : strides[across];
    if ((dims[along] == 1 || strides[along] == 1) && leading >= dims[along] && leading <= INT_MAX) {
      return OperandPlan{dims[along], dims[across], leading, batch_stride, transposed};
    }
  }
  return std::nullopt;
}

uint32_t AlignmentOf(const void* data, const OperandPlan& plan, size_t element_bytes) {
  const uintptr_t bits = reinterpret_cast<uintptr_t>(data) | kBestAlignment |
                         (plan.leading | plan.batch_stride) * element_bytes;
  return static_cast<uint32_t>(bits & -bits);
}

void CheckProductSize(const DDim& result, int64_t depth) {
  const int batch_rank = result.size() - 2;
  Require(product(result) > 0 && depth > 0, "cuBLASLt takes no empty matrix");
  Require(std::max({result[batch_rank], result[batch_rank + 1], depth}) <= INT_MAX,
          "cuBLASLt takes no side over ", INT_MAX);
  Require(product(result.Slice(0, batch_rank)) <= kMostMatrices, "cuBLASLt gets at most ",
          kMostMatrices, " matrices at a time");
}

}  // namespace phi::cuda
