// The data-movement kernels, for any backend that has the blocks of view_blocks.h.
#pragma once

#include "impl/kernels/movement.h"
#include "impl/kernels/untyped_kernels.h"
#include "phi/ops/assign.h"
#include "phi/ops/assign_grad.h"
#include "phi/ops/concat.h"
#include "phi/ops/concat_grad.h"
#include "phi/ops/expand.h"
#include "phi/ops/expand_grad.h"
#include "phi/ops/flatten.h"
#include "phi/ops/flatten_grad.h"
#include "phi/ops/flip.h"
#include "phi/ops/flip_grad.h"
#include "phi/ops/full.h"
#include "phi/ops/full_like.h"
#include "phi/ops/pad.h"
#include "phi/ops/pad3d.h"
#include "phi/ops/pad3d_grad.h"
#include "phi/ops/pad_grad.h"
#include "phi/ops/roll.h"
#include "phi/ops/roll_grad.h"
#include "phi/ops/shuffle_channel.h"
#include "phi/ops/shuffle_channel_grad.h"
#include "phi/ops/slice.h"
#include "phi/ops/slice_grad.h"
#include "phi/ops/split.h"
#include "phi/ops/split_grad.h"
#include "phi/ops/split_with_num.h"
#include "phi/ops/split_with_num_grad.h"
#include "phi/ops/squeeze.h"
#include "phi/ops/squeeze_grad.h"
#include "phi/ops/stack.h"
#include "phi/ops/stack_grad.h"
#include "phi/ops/strided_slice.h"
#include "phi/ops/strided_slice_grad.h"
#include "phi/ops/tile.h"
#include "phi/ops/tile_grad.h"
#include "phi/ops/unsqueeze.h"
#include "phi/ops/unsqueeze_grad.h"

namespace phi {

template <typename T, typename Context>
void ConcatKernel(const Context& dev_ctx, const std::vector<const DenseTensor*>& x, int axis,
                  DenseTensor* out) {
  movement::Concat(dev_ctx, x, axis, out);
}

template <typename T, typename Context>
void ConcatGradKernel(const Context& dev_ctx, const std::vector<const DenseTensor*>& /*x*/,
                      const DenseTensor& out_grad, int axis, std::vector<DenseTensor*> x_grad) {
  movement::Split(dev_ctx, out_grad, axis, x_grad);
}

template <typename T, typename Context>
void StackKernel(const Context& dev_ctx, const std::vector<const DenseTensor*>& x, int axis,
                 DenseTensor* out) {
  if (axis < 0) axis += out->rank();
  *out = dev_ctx.Empty(*out);
  for (size_t i = 0; i < x.size(); ++i) {
    Paste(dev_ctx, x[i]->Unsqueezed(axis), SliceAxis(*out, axis, i, 1));
  }
}

template <typename T, typename Context>
void StackGradKernel(const Context& dev_ctx, const std::vector<const DenseTensor*>& /*x*/,
                     const DenseTensor& out_grad, int axis, std::vector<DenseTensor*> x_grad) {
  if (axis < 0) axis += out_grad.rank();
  for (size_t i = 0; i < x_grad.size(); ++i) {
    *x_grad[i] = dev_ctx.Empty(*x_grad[i]);
    Paste(dev_ctx, SliceAxis(out_grad, axis, i, 1), x_grad[i]->Unsqueezed(axis));
  }
}

template <typename T, typename Context>
void SplitKernel(const Context& dev_ctx, const DenseTensor& x, const IntArray& /*sections*/,
                 int axis, std::vector<DenseTensor*> out) {
  movement::Split(dev_ctx, x, axis, out);
}

template <typename T, typename Context>
void SplitWithNumKernel(const Context& dev_ctx, const DenseTensor& x, int /*num*/, int axis,
                        std::vector<DenseTensor*> out) {
  movement::Split(dev_ctx, x, axis, out);
}

template <typename T, typename Context>
void SliceKernel(const Context& dev_ctx, const DenseTensor& input, const std::vector<int64_t>& axes,
                 const IntArray& starts, const IntArray& ends,
                 const std::vector<int64_t>& infer_flags, const std::vector<int64_t>& decrease_axis,
                 DenseTensor* out) {
  const auto g = ResolveSlice(input.dims(), axes, starts, ends, infer_flags, decrease_axis);
  movement::Slice(dev_ctx, input, g, out);
}

template <typename T, typename Context>
void SliceGradKernel(const Context& dev_ctx, const DenseTensor& input, const DenseTensor& out_grad,
                     const std::vector<int64_t>& axes, const IntArray& starts, const IntArray& ends,
                     const std::vector<int64_t>& infer_flags,
                     const std::vector<int64_t>& decrease_axis, DenseTensor* input_grad) {
  const auto g = ResolveSlice(input.dims(), axes, starts, ends, infer_flags, decrease_axis);
  movement::SliceGrad(dev_ctx, out_grad, g, input_grad);
}

template <typename T, typename Context>
void StridedSliceKernel(const Context& dev_ctx, const DenseTensor& x, const std::vector<int>& axes,
                        const IntArray& starts, const IntArray& ends, const IntArray& strides,
                        DenseTensor* out) {
  movement::Slice(dev_ctx, x, ResolveSlice(x.dims(), ToInt64(axes), starts, ends, &strides), out);
}

template <typename T, typename Context>
void StridedSliceGradKernel(const Context& dev_ctx, const DenseTensor& x,
                            const DenseTensor& out_grad, const std::vector<int>& axes,
                            const IntArray& starts, const IntArray& ends, const IntArray& strides,
                            DenseTensor* x_grad) {
  const auto g = ResolveSlice(x.dims(), ToInt64(axes), starts, ends, &strides);
  movement::SliceGrad(dev_ctx, out_grad, g, x_grad);
}

template <typename T, typename Context>
void PadKernel(const Context& dev_ctx, const DenseTensor& x, const std::vector<int>& paddings,
               const Scalar& pad_value, DenseTensor* out) {
  movement::PadWithValue(dev_ctx, x, ResolvePad(x.dims(), paddings).before, pad_value, out);
}

template <typename T, typename Context>
void PadGradKernel(const Context& dev_ctx, const DenseTensor& x, const DenseTensor& out_grad,
                   const std::vector<int>& paddings, const Scalar& /*pad_value*/,
                   DenseTensor* x_grad) {
  movement::PadWithValueGrad(dev_ctx, out_grad, ResolvePad(x.dims(), paddings).before, x_grad);
}

template <typename T, typename Context>
void Pad3dKernel(const Context& dev_ctx, const DenseTensor& x, const IntArray& paddings,
                 const std::string& mode, double pad_value, const std::string& data_format,
                 DenseTensor* out) {
  const PadGeometry g = ResolvePad3d(x.dims(), paddings, mode, data_format);
  if (g.mode == PadMode::kConstant) {
    movement::PadWithValue(dev_ctx, x, g.before, Scalar(pad_value), out);
  } else {
    *out = movement::PadWithSelf(dev_ctx, x, g);
  }
}

template <typename T, typename Context>
void Pad3dGradKernel(const Context& dev_ctx, const DenseTensor& x, const DenseTensor& out_grad,
                     const IntArray& paddings, const std::string& mode, double /*pad_value*/,
                     const std::string& data_format, DenseTensor* x_grad) {
  const PadGeometry g = ResolvePad3d(x.dims(), paddings, mode, data_format);
  if (g.mode == PadMode::kConstant) {
    movement::PadWithValueGrad(dev_ctx, out_grad, g.before, x_grad);
  } else {
    *x_grad = movement::PadWithSelfGrad(dev_ctx, out_grad, g);
  }
}

template <typename T, typename Context>
void ExpandKernel(const Context& dev_ctx, const DenseTensor& x, const IntArray& /*shape*/,
                  DenseTensor* out) {
  const DDim order = movement::OrderLike(WithRank(x, out->rank()));
  *out = movement::CopyOf(dev_ctx, x.BroadcastTo(out->dims()), order);
}

template <typename T, typename Context>
void ExpandGradKernel(const Context& dev_ctx, const DenseTensor& x, const DenseTensor& out_grad,
                      const IntArray& /*shape*/, DenseTensor* x_grad) {
  if (out_grad.numel() == 0) {
    *x_grad = movement::Zeros(dev_ctx, x, DDim::Axes(x.rank()));
  } else {
    *x_grad = SumTo(dev_ctx, out_grad, x.dims());
  }
}

template <typename T, typename Context>
void TileKernel(const Context& dev_ctx, const DenseTensor& x, const IntArray& /*repeat_times*/,
                DenseTensor* out) {
  const DenseTensor corner = WithRank(x, out->rank());
  const PadGeometry g{PadMode::kCircular, corner.dims(), DDim::Filled(out->rank(), 0), out->dims()};
  *out = movement::PadWithSelf(dev_ctx, corner, g);
}

template <typename T, typename Context>
void TileGradKernel(const Context& dev_ctx, const DenseTensor& x, const DenseTensor& out_grad,
                    const IntArray& /*repeat_times*/, DenseTensor* x_grad) {
  if (out_grad.numel() == 0) {
    *x_grad = movement::Zeros(dev_ctx, x, DDim::Axes(x.rank()));
    return;
  }
  // One axis at a time, since a repeat axis for each could exceed the greatest rank.
  const DDim dims = x.dims().Aligned(out_grad.rank(), 1);
  DenseTensor sums = RowMajor(dev_ctx, out_grad);
  for (int axis = 0; axis < dims.size(); ++axis) {
    const int64_t times = out_grad.dims()[axis] / dims[axis], outer = product(dims.Slice(0, axis));
    if (times == 1) continue;
    const int64_t inner = sums.numel() / (outer * times);
    sums = SumTo(dev_ctx, sums.Reshaped({outer, times, inner}), {outer, 1, inner});
  }
  if (sums.storage() == out_grad.storage()) {
    sums = movement::CopyOf(dev_ctx, sums, DDim::Axes(sums.rank()));
  }
  *x_grad = sums.Reshaped(x.dims());
}

template <typename T, typename Context>
void FlipKernel(const Context& dev_ctx, const DenseTensor& x, const std::vector<int>& axis,
                DenseTensor* out) {
  *out = movement::Flip(dev_ctx, x, axis);
}

template <typename T, typename Context>
void RollKernel(const Context& dev_ctx, const DenseTensor& x, const IntArray& shifts,
                const std::vector<int64_t>& axis, DenseTensor* out) {
  *out = movement::Roll(dev_ctx, x, shifts, axis, 1);
}

template <typename T, typename Context>
void RollGradKernel(const Context& dev_ctx, const DenseTensor& /*x*/, const DenseTensor& out_grad,
                    const IntArray& shifts, const std::vector<int64_t>& axis, DenseTensor* x_grad) {
  *x_grad = movement::Roll(dev_ctx, out_grad, shifts, axis, -1);
}

template <typename T, typename Context>
void SqueezeKernel(const Context& dev_ctx, const DenseTensor& x, const IntArray& /*axis*/,
                   DenseTensor* out) {
  *out = movement::Reshape(dev_ctx, x, out->dims());
}

template <typename T, typename Context>
void SqueezeGradKernel(const Context& dev_ctx, const DenseTensor& x, const DenseTensor& out_grad,
                       const IntArray& /*axis*/, DenseTensor* x_grad) {
  *x_grad = movement::Reshape(dev_ctx, out_grad, x.dims());
}

template <typename T, typename Context>
void FlattenKernel(const Context& dev_ctx, const DenseTensor& x, int /*start_axis*/,
                   int /*stop_axis*/, DenseTensor* out) {
  *out = movement::Reshape(dev_ctx, x, out->dims());
}

template <typename T, typename Context>
void FlattenGradKernel(const Context& dev_ctx, const DenseTensor& x, const DenseTensor& out_grad,
                       DenseTensor* x_grad) {
  *x_grad = movement::Reshape(dev_ctx, out_grad, x.dims());
}

template <typename T, typename Context>
void ShuffleChannelKernel(const Context& dev_ctx, const DenseTensor& x, int group,
                          DenseTensor* out) {
  *out = movement::ShuffleChannels(dev_ctx, x, group);
}

template <typename T, typename Context>
void ShuffleChannelGradKernel(const Context& dev_ctx, const DenseTensor& out_grad, int group,
                              DenseTensor* x_grad) {
  *x_grad = movement::ShuffleChannels(dev_ctx, out_grad, out_grad.dims()[1] / group);
}

template <typename T, typename Context>
void AssignKernel(const Context& dev_ctx, const DenseTensor& x, DenseTensor* out) {
  *out = movement::CopyOf(dev_ctx, x, movement::OrderLike(x));
}

template <typename T, typename Context>
void FullKernel(const Context& dev_ctx, const IntArray& /*shape*/, const Scalar& value,
                DataType /*dtype*/, DenseTensor* out) {
  Fill(dev_ctx, value, *out = dev_ctx.Empty(*out));
}

template <typename T, typename Context>
void FullLikeKernel(const Context& dev_ctx, const DenseTensor& /*x*/, const Scalar& value,
                    DataType /*dtype*/, DenseTensor* out) {
  Fill(dev_ctx, value, *out = dev_ctx.Empty(*out));
}

// `summed` are the dtypes for the gradients that add: those of SumTo and Accumulate.
template <typename Context>
void RegisterMovementKernels(Module& module, std::span<const DataType> moved,
                             std::span<const DataType> summed) {
  const UntypedKernels<Context> moves(module, DataLayout::STRIDED, moved);
  PHI_ADD_UNTYPED(moves, Context, concat, ConcatKernel);
  PHI_ADD_UNTYPED(moves, Context, concat_grad, ConcatGradKernel);
  PHI_ADD_UNTYPED(moves, Context, stack, StackKernel);
  PHI_ADD_UNTYPED(moves, Context, stack_grad, StackGradKernel);
  PHI_ADD_UNTYPED(moves, Context, split, SplitKernel);
  PHI_ADD_UNTYPED(moves, Context, split_grad, ConcatKernel);
  PHI_ADD_UNTYPED(moves, Context, split_with_num, SplitWithNumKernel);
  PHI_ADD_UNTYPED(moves, Context, split_with_num_grad, ConcatKernel);
  PHI_ADD_UNTYPED(moves, Context, slice, SliceKernel);
  PHI_ADD_UNTYPED(moves, Context, slice_grad, SliceGradKernel);
  PHI_ADD_UNTYPED(moves, Context, strided_slice, StridedSliceKernel);
  PHI_ADD_UNTYPED(moves, Context, strided_slice_grad, StridedSliceGradKernel);
  PHI_ADD_UNTYPED(moves, Context, pad, PadKernel);
  PHI_ADD_UNTYPED(moves, Context, pad_grad, PadGradKernel);
  PHI_ADD_UNTYPED(moves, Context, pad3d, Pad3dKernel);
  PHI_ADD_UNTYPED(moves, Context, expand, ExpandKernel);
  PHI_ADD_UNTYPED(moves, Context, tile, TileKernel);
  PHI_ADD_UNTYPED(moves, Context, flip, FlipKernel);
  PHI_ADD_UNTYPED(moves, Context, flip_grad, FlipKernel);
  PHI_ADD_UNTYPED(moves, Context, roll, RollKernel);
  PHI_ADD_UNTYPED(moves, Context, roll_grad, RollGradKernel);
  PHI_ADD_UNTYPED(moves, Context, squeeze, SqueezeKernel);
  PHI_ADD_UNTYPED(moves, Context, squeeze_grad, SqueezeGradKernel);
  PHI_ADD_UNTYPED(moves, Context, unsqueeze, SqueezeKernel);
  PHI_ADD_UNTYPED(moves, Context, unsqueeze_grad, SqueezeGradKernel);
  PHI_ADD_UNTYPED(moves, Context, flatten, FlattenKernel);
  PHI_ADD_UNTYPED(moves, Context, flatten_grad, FlattenGradKernel);
  PHI_ADD_UNTYPED(moves, Context, shuffle_channel, ShuffleChannelKernel);
  PHI_ADD_UNTYPED(moves, Context, shuffle_channel_grad, ShuffleChannelGradKernel);
  PHI_ADD_UNTYPED(moves, Context, assign, AssignKernel);
  PHI_ADD_UNTYPED(moves, Context, assign_grad, AssignKernel);
  PHI_ADD_UNTYPED(moves, Context, full, FullKernel);
  PHI_ADD_UNTYPED(moves, Context, full_like, FullLikeKernel);

  const UntypedKernels<Context> sums(module, DataLayout::ONEDNN, summed);
  PHI_ADD_UNTYPED(sums, Context, expand_grad, ExpandGradKernel);
  PHI_ADD_UNTYPED(sums, Context, tile_grad, TileGradKernel);
  PHI_ADD_UNTYPED(sums, Context, pad3d_grad, Pad3dGradKernel);
}

}  // namespace phi
