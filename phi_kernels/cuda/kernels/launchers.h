// The native kernels, as the host sees them. This folder includes nothing of the core, which keeps
// nvcc's work small. Arithmetic is in float32, on float32, float16 or bfloat16 elements.
#pragma once

#include "indexing.h"
#include "phi/tables/activations.h"

namespace phi::cuda {

struct Queue {
  cudaStream_t stream;
  // Enough to fill the device. Kernels loop over whatever work is left.
  int max_blocks;
};

// copy.cu. These take every element type, and write to memory without gaps.

cudaError_t LaunchFill(Queue queue, void* target, int64_t count, int element_bytes, uint64_t bits);

struct CopyArgs {
  Buffer source, target;
  int element_bytes;  // of the source
  Walk<2> walk;       // source, target
};
cudaError_t LaunchCopy(Queue queue, const CopyArgs& args);

// elementwise.cu

enum class Pointwise { kAdd, kSubtract, kMultiply, kDivide, kRelu, kReluGrad };

struct PointwiseArgs {
  Pointwise op;
  const void *x, *y;
  Buffer out;
  Walk<2> walk;  // x, y
};
cudaError_t LaunchPointwise(Queue queue, const PointwiseArgs& args);

// activation(result + bias + residual). The residual is laid out as the result is.
struct Fusion {
  Buffer bias, residual;
  Activation::Kind activation = Activation::kNone;
  float alpha = 0, beta = 0;
};

struct FusionArgs {
  Buffer result;
  int64_t count;
  Channels channels;
  Fusion fusion;
};
cudaError_t LaunchFusion(Queue queue, const FusionArgs& args);

// reduce.cu. Sums are in float64, and in the same order on every run.

enum class Terms {
  kSum,       // x
  kMoments,   // d and d * d, where d is x less the shift
  kGradient,  // y and y * (x - centre)
};

struct ReduceArgs {
  Terms terms;
  Buffer x;  // It may be float64 too.
  const void* y;
  Buffer centre;
  Walk<2> kept, summed;  // x, y
  // Each sum is made in this many parts.
  int splits;
  double* sums;  // [splits, 1 or 2, kept]
};
int ReduceSplits(Queue queue, const ReduceArgs& args);
cudaError_t LaunchReduce(Queue queue, const ReduceArgs& args);

// batch_norm.cu

// (x - centre) * x_factor + y * y_factor + shift, for one channel.
struct alignas(16) Affine {
  float centre, x_factor, y_factor, shift;
};

struct StatisticsArgs {
  int64_t channels;
  // The kMoments of `count` elements of each channel of x; null to use the running statistics.
  const double* moments;
  int64_t count;
  Buffer x;
  int64_t channel_stride;
  Buffer mean, variance, scale, bias;  // The last two may be absent.
  double momentum, epsilon;
  Buffer mean_out, variance_out, saved_mean, saved_inverse;
  Affine* affine;
};
cudaError_t LaunchStatistics(Queue queue, const StatisticsArgs& args);

struct StatisticsGradArgs {
  int64_t channels;
  const double* sums;  // kGradient
  int64_t count;
  bool measured;
  Buffer mean, inverse, scale;
  Buffer scale_grad, bias_grad;  // Either may be absent.
  Affine* affine;
};
cudaError_t LaunchStatisticsGrad(Queue queue, const StatisticsGradArgs& args);

// x, y and out have one layout, without gaps.
struct AffineArgs {
  const void *x, *y;  // Either may be null.
  Buffer out;
  int64_t count;
  Channels channels;
  const Affine* affine;
};
cudaError_t LaunchAffine(Queue queue, const AffineArgs& args);

// softmax.cu

struct SoftmaxArgs {
  bool logarithm;
  int64_t rows, length;
  // With `out_grad`, `x` is the forward result and `out` receives the gradient.
  const void *x, *out_grad;
  Buffer out;
};
cudaError_t LaunchSoftmax(Queue queue, const SoftmaxArgs& args);

// pool.cu

struct PoolWindows {
  struct Axis {
    Divisor input, output, stride;
    int64_t kernel = 1, pad_before = 0, pad_after = 0;
  };

  bool is_max, exclusive, adaptive;
  Axis axes[kSpatial];
};

struct PoolArgs {
  PoolWindows windows;
  Image x;
  Sweep sweep;  // of the result
  // One of the two is written: the values, or where in its plane each maximum lies.
  Buffer out;
  int64_t* winners;
  float lowest;  // The maximum of no element.
};
cudaError_t LaunchPool(Queue queue, const PoolArgs& args);

struct PoolGradArgs {
  PoolWindows windows;
  Image out_grad, winners;
  Sweep sweep;  // of x_grad
  Buffer x_grad;
};
cudaError_t LaunchPoolGrad(Queue queue, const PoolGradArgs& args);

// depthwise.cu: convolutions with one input channel in each group.

struct DepthwiseArgs {
  Element type, result_type;
  // One of the three is the result, which has no gaps.
  Image input, filter, output;
  Sweep sweep;  // of the input for its gradient, and otherwise of the output
  Divisor multiplier, stride[kSpatial];
  int64_t dilation[kSpatial], pad[kSpatial];
  Fusion fusion;
  // The filter's gradient is float32 [splits, filter...], in parts that are yet to be summed.
  int splits;
};
cudaError_t LaunchDepthwise(Queue queue, const DepthwiseArgs& args);
cudaError_t LaunchDepthwiseInputGrad(Queue queue, const DepthwiseArgs& args);
int DepthwiseFilterSplits(Queue queue, const DepthwiseArgs& args);
cudaError_t LaunchDepthwiseFilterGrad(Queue queue, const DepthwiseArgs& args);

// gemm.cu: C = A B, where A may be the windows of an image, gathered as its tiles are loaded.

// Reads a row, column or depth index as the digits (channel, W, H, D, sample), the first fastest.
struct Digits {
  Divisor channels, size[kSpatial];
  int64_t channel_stride = 0, stride[kSpatial] = {}, sample_stride = 0;
  // The spatial digits' share of a coordinate in the image: digit * step + origin.
  int64_t step[kSpatial] = {}, origin[kSpatial] = {};
};

struct Matrix {
  void* data;
  Digits rows, columns;
  // Whether neighbours in memory are in one row, rather than in one column.
  bool row_major;
};

// An element of A lies at its row's coordinates plus its column's, divided by `spacing`. It is zero
// if that leaves a remainder or falls outside the image.
struct Gather {
  Divisor spacing[kSpatial];
  int64_t size[kSpatial], stride[kSpatial];
};

struct GemmArgs {
  Element type, c_type;
  int64_t rows, columns, depth;
  Matrix a, b, c;
  Walk<3> batch;  // a, b, c
  bool gathers;
  Gather gather;
  Fusion fusion;  // Its channel is batch * columns + column.
  // The depth is cut into parts, whose products lie `split_stride` apart.
  int splits = 1;
  int64_t split_stride;
};
int GemmSplits(Queue queue, const GemmArgs& args);
cudaError_t LaunchGemm(Queue queue, const GemmArgs& args);

}  // namespace phi::cuda
