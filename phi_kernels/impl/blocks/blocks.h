// The building blocks from which this folder makes kernels. A backend specialises them for its
// context and registers those kernels, so that operators' mathematics is written once.
//
// Blocks take strided tensors, viewed as [N, C, ...] where there are channels. They change no
// input, and return a new tensor without gaps, in the axis order that suits the backend.
#pragma once

#include "phi/core/kernel_registry.h"
#include "phi/infermeta/conv_geometry.h"
#include "phi/infermeta/epilogue.h"
#include "phi/infermeta/pool_geometry.h"

namespace phi {

// `order` lists the copy's axes from the outermost in memory to the innermost.
template <typename Context>
DenseTensor Copy(const Context& dev_ctx, const DenseTensor& x, DataType dtype, const DDim& order);

template <typename Context>
DenseTensor Full(const Context& dev_ctx, const MetaTensor& meta, double value);

enum class BinaryOp { kAdd, kSubtract, kMultiply, kDivide };

// Broadcasts.
template <typename Context>
DenseTensor Binary(const Context& dev_ctx, BinaryOp op, const DenseTensor& x, const DenseTensor& y);

// Undoes a broadcast from `dims` by summing. The result is row-major if x is.
template <typename Context>
DenseTensor SumTo(const Context& dev_ctx, const DenseTensor& x, const DDim& dims);

template <typename Context>
DenseTensor Relu(const Context& dev_ctx, const DenseTensor& x);

template <typename Context>
DenseTensor ReluGrad(const Context& dev_ctx, const DenseTensor& out, const DenseTensor& out_grad);

// [..., M, K] times [..., K, N], both of one rank; batch axes broadcast. The result is row-major.
template <typename Context>
DenseTensor MatMul(const Context& dev_ctx, const DenseTensor& a, const DenseTensor& b);

template <typename Context>
DenseTensor ConvForward(const Context& dev_ctx, const ConvGeometry& g, const DenseTensor& input,
                        const DenseTensor& filter, const Epilogue& epilogue);

template <typename Context>
DenseTensor ConvInputGrad(const Context& dev_ctx, const ConvGeometry& g, const DenseTensor& filter,
                          const DenseTensor& out_grad);

template <typename Context>
DenseTensor ConvFilterGrad(const Context& dev_ctx, const ConvGeometry& g, const DenseTensor& input,
                           const DenseTensor& out_grad);

// Takes over `result`, which another block has just made, and may overwrite it.
template <typename Context>
DenseTensor ApplyEpilogue(const Context& dev_ctx, DenseTensor result, const Epilogue& epilogue);

template <typename Context>
DenseTensor PoolForward(const Context& dev_ctx, const PoolGeometry& g, const DenseTensor& x);

template <typename Context>
DenseTensor PoolBackward(const Context& dev_ctx, const PoolGeometry& g, const DenseTensor& x,
                         const DenseTensor& out_grad);

enum class SoftmaxKind { kPlain, kLog };

// Over the rows of a row-major matrix. The result is row-major.
template <typename Context>
DenseTensor SoftmaxRows(const Context& dev_ctx, SoftmaxKind kind, const DenseTensor& x);

template <typename Context>
DenseTensor SoftmaxRowsGrad(const Context& dev_ctx, SoftmaxKind kind, const DenseTensor& out,
                            const DenseTensor& out_grad);

// Batch normalisation of an x that is not empty. Vectors hold one value for each channel.
struct BatchStatistics {
  DenseTensor mean, variance;
};

// Uses `statistics`, or with `measure` sets them to the batch's own.
template <typename Context>
DenseTensor Normalize(const Context& dev_ctx, const DenseTensor& x, const DenseTensor& scale,
                      const DenseTensor& bias, double epsilon, bool measure,
                      BatchStatistics* statistics);

struct NormalizeGradients {
  DenseTensor x, scale, bias;
};

template <typename Context>
NormalizeGradients NormalizeGrad(const Context& dev_ctx, const DenseTensor& x,
                                 const DenseTensor& scale, const DenseTensor& mean,
                                 const DenseTensor& inverse_deviation, const DenseTensor& out_grad,
                                 bool measured);

// A view with leading axes of size 1, up to `rank`.
inline DenseTensor WithRank(DenseTensor x, int rank) {
  while (x.rank() < rank) x = x.Unsqueezed(0);
  return x;
}

// `x` itself if it is already laid out so.
template <typename Context>
DenseTensor InOrder(const Context& dev_ctx, const DenseTensor& x, const DDim& order) {
  if (x.IsDenseIn(order)) return x;
  if (Trace* trace = dev_ctx.trace()) {
    trace->transforms.push_back(StrCat(x, ": ", DescribeLayout(x), " -> axis order ", order));
  }
  return Copy(dev_ctx, x, x.dtype(), order);
}

template <typename Context>
DenseTensor RowMajor(const Context& dev_ctx, const DenseTensor& x) {
  return InOrder(dev_ctx, x, DDim::Axes(x.rank()));
}

}  // namespace phi
