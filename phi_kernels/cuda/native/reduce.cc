#include "blocks.h"

namespace phi {

DenseTensor cuda::Reduce(const GPUContext& dev_ctx, Terms terms, const DDim& kept,
                         const DenseTensor& x, const DenseTensor* y, const DenseTensor* centre) {
  const DDim order = x.AxisOrder(), &y_strides = (y ? *y : x).strides();
  DDim summed = x.dims();
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (kept[axis] != 1) summed[axis] = 1;
  }
  ReduceArgs args{};
  args.terms = terms;
  args.x = dev_ctx.BufferOf(x);
  args.y = dev_ctx.BufferOf(y).data;
  args.centre = dev_ctx.BufferOf(centre);
  args.kept = MakeWalk<2>(kept, {x.strides(), y_strides});
  args.summed =
      MakeWalk<2>(summed.Permuted(order), {x.strides().Permuted(order), y_strides.Permuted(order)});
  args.splits = ReduceSplits(dev_ctx.queue(), args);

  const DDim dims{terms == Terms::kSum ? 1 : 2, product(kept)};
  DenseTensor parts = dev_ctx.Empty({DataType::FLOAT64, {args.splits, product(dims)}});
  args.sums = parts.data<double>();
  PHI_CUDA_CHECK(LaunchReduce(dev_ctx.queue(), args));
  if (args.splits > 1) parts = Reduce(dev_ctx, Terms::kSum, {1, product(dims)}, parts);
  return parts.Reshaped(dims);
}

DenseTensor cuda::SumSplits(const GPUContext& dev_ctx, const DenseTensor& parts,
                            const MetaTensor& meta) {
  const DenseTensor sums =
      parts.dims()[0] == 1 ? parts : Reduce(dev_ctx, Terms::kSum, {1, meta.numel()}, parts);
  return (sums.dtype() == meta.dtype() ? sums : Copy(dev_ctx, sums, meta.dtype(), {0, 1}))
      .Reshaped(meta.dims());
}

template <>
DenseTensor SumTo(const GPUContext& dev_ctx, const DenseTensor& x, const DDim& dims) {
  if (x.numel() == 0) return Full(dev_ctx, {x.dtype(), dims}, 0);
  if (x.dims() == dims) return Copy(dev_ctx, x, x.dtype(), x.AxisOrder());
  const DenseTensor sums = cuda::Reduce(dev_ctx, cuda::Terms::kSum, dims.Aligned(x.rank(), 1), x);
  return Copy(dev_ctx, sums, x.dtype(), {0, 1}).Reshaped(dims);
}

}  // namespace phi
