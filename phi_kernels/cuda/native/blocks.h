// The blocks of the native kernels, and what their definitions share.
#pragma once

#include <array>

#include "cuda/check.h"
#include "cuda/context.h"
#include "impl/blocks/blocks.h"

namespace phi {

// Exported, since the kernels that call NVIDIA's libraries leave these steps to the native ones.
template <>
PHI_API DenseTensor Copy(const GPUContext& dev_ctx, const DenseTensor& x, DataType dtype,
                         const DDim& order);
template <>
PHI_API DenseTensor Full(const GPUContext& dev_ctx, const MetaTensor& meta, double value);
template <>
PHI_API DenseTensor SumTo(const GPUContext& dev_ctx, const DenseTensor& x, const DDim& dims);
template <>
PHI_API DenseTensor Binary(const GPUContext& dev_ctx, BinaryOp op, const DenseTensor& x,
                           const DenseTensor& y);
template <>
PHI_API DenseTensor Relu(const GPUContext& dev_ctx, const DenseTensor& x);
template <>
PHI_API DenseTensor ReluGrad(const GPUContext& dev_ctx, const DenseTensor& out,
                             const DenseTensor& out_grad);
template <>
PHI_API DenseTensor ApplyEpilogue(const GPUContext& dev_ctx, DenseTensor result,
                                  const Epilogue& epilogue);

namespace cuda {

inline void NameNative(Kernel* kernel) { kernel->SetName("native"); }

inline bool IsEmpty(const Epilogue& epilogue) {
  return !epilogue.bias && !epilogue.residual && !epilogue.activation.kind;
}

// Epilogues take axis 1 for the channels, which are the columns of a single matrix only.
inline void RequireOneMatrix(const DenseTensor& operand) {
  if (operand.rank() != 2) Throw(ErrorCode::kUnsupported, "fuses nothing into a batch of products");
}

// Results keep the channels last if their input has them so.
inline DDim ImageOrderLike(const DenseTensor& image) {
  const bool last = image.dims()[1] > 1 && image.strides()[1] == 1 && !image.is_contiguous();
  return last ? ChannelsLastOrder(image.rank()) : DDim::Axes(image.rank());
}

Element ElementOf(DataType dtype);
// That of the operands, unless the call has force_fp32_output.
DataType ProductType(const GPUContext& dev_ctx, DataType operands);

// Counts through `dims` in row-major order. Axes that all the strides allow to are merged.
template <int N>
Walk<N> MakeWalk(const DDim& dims, const std::array<DDim, N>& strides);

// These take [N, C, ...]. Sweeps and channels are of tensors without gaps.
Image LayoutOf(const DDim& dims, const DDim& strides);
Image ImageOf(const GPUContext& dev_ctx, const DenseTensor& tensor);
Sweep SweepOf(const DDim& dims, const DDim& order);
Channels ChannelsOf(const DenseTensor& tensor);

// An epilogue for a result of this dtype and axis order, with the copies that it needs.
class PreparedFusion {
 public:
  PreparedFusion(const GPUContext& dev_ctx, const Epilogue& epilogue, DataType dtype,
                 const DDim& order);
  const Fusion& fusion() const { return fusion_; }

 private:
  DenseTensor bias_, residual_;
  Fusion fusion_;
};

// `copy` has no gaps in `order`.
void CopyInOrder(const GPUContext& dev_ctx, const DenseTensor& x, const DenseTensor& copy,
                 const DDim& order);
DenseTensor FullOfBits(const GPUContext& dev_ctx, const MetaTensor& meta, uint64_t bits);

// Sums over the axes where `kept` is 1. The result is float64 [1 or 2, product(kept)].
DenseTensor Reduce(const GPUContext& dev_ctx, Terms terms, const DDim& kept, const DenseTensor& x,
                   const DenseTensor* y = nullptr, const DenseTensor* centre = nullptr);

// Sums the parts in float32 [splits, product(dims)].
DenseTensor SumSplits(const GPUContext& dev_ctx, const DenseTensor& parts, const MetaTensor& meta);

// Runs a product without an epilogue into a new row-major tensor, in parts if it is deep and small.
DenseTensor RunGemm(const GPUContext& dev_ctx, GemmArgs args, const MetaTensor& result);

}  // namespace cuda
}  // namespace phi
