#include "argument_checks.h"
#include "gradients.h"
#include "phi/infermeta/movement_geometry.h"
#include "phi/infermeta/shapes.h"
#include "phi/ops/assign.h"
#include "phi/ops/assign_grad.h"
#include "phi/ops/concat.h"
#include "phi/ops/concat_grad.h"
#include "phi/ops/expand.h"
#include "phi/ops/expand_grad.h"
#include "phi/ops/flatten.h"
#include "phi/ops/flip.h"
#include "phi/ops/flip_grad.h"
#include "phi/ops/fused_transpose.h"
#include "phi/ops/pad.h"
#include "phi/ops/pad3d.h"
#include "phi/ops/pad3d_grad.h"
#include "phi/ops/pad_grad.h"
#include "phi/ops/reshape.h"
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
namespace {

using MetaList = std::vector<const MetaTensor*>;

// An empty axis can be split into any number of parts, each of which takes memory.
constexpr int kMostParts = 1 << 20;

void CheckList(const char* name, const MetaList& list) {
  PHI_CHECK(!list.empty(), name, " is empty; expected at least one tensor");
  for (size_t i = 1; i < list.size(); ++i) {
    if (list[i]->dtype() == list[0]->dtype()) continue;
    Throw(ErrorCode::kWrongType, name, "[", i, "] is ", list[i]->dtype(), " but ", name, "[0] is ",
          list[0]->dtype(), "; cast them to one dtype");
  }
}

int ResolveAxisOf(const char* name, const MetaTensor& x, int axis) {
  PHI_CHECK(x.rank() > 0, name, " is 0-d; expected at least one axis");
  return ResolveAxis(axis, x.rank());
}

int ResolveNewAxis(int64_t axis, int rank) {
  PHI_CHECK(axis >= -rank - 1 && axis <= rank, "axis is ", axis, "; expected ", -rank - 1, " to ",
            rank, " for a new axis of a ", rank, "-d tensor");
  return axis < 0 ? axis + rank + 1 : axis;
}

MetaTensor Concatenated(const char* name, const MetaList& list, int axis) {
  CheckList(name, list);
  axis = ResolveAxisOf(name, *list[0], axis);
  DDim joined = list[0]->dims();
  for (size_t i = 1; i < list.size(); ++i) {
    DDim dims = list[i]->dims();
    const int64_t size = std::exchange(dims[axis], joined[axis]);
    PHI_CHECK(dims == joined, name, "[", i, "] has shape ", list[i]->dims(), "; expected that of ",
              name, "[0], ", list[0]->dims(), ", except on axis ", axis);
    joined[axis] += size;
    if (joined[axis] > MetaTensor::kMaxElements) break;  // MetaTensor refuses it.
  }
  return {list[0]->dtype(), joined};
}

MetaTensor Stacked(const MetaList& x, int axis) {
  CheckList("x", x);
  DDim dims = x[0]->dims();
  for (size_t i = 1; i < x.size(); ++i) {
    PHI_CHECK(x[i]->dims() == dims, "x[", i, "] has shape ", x[i]->dims(),
              "; expected that of x[0], ", dims);
  }
  dims.insert(ResolveNewAxis(axis, dims.size()), x.size());
  return {x[0]->dtype(), dims};
}

DDim Expanded(const DDim& from, const IntArray& shape) {
  DDim dims = ToDims("shape", shape);
  const int new_axes = dims.size() - from.size();
  bool fits = new_axes >= 0;
  for (int axis = 0; fits && axis < dims.size(); ++axis) {
    const int64_t size = axis < new_axes ? 1 : from[axis - new_axes];
    if (dims[axis] == -1 && axis >= new_axes) dims[axis] = size;
    fits = dims[axis] >= 0 && (size == 1 || size == dims[axis]);
  }
  PHI_CHECK(fits, "shape is ", shape.GetData(), "; expected one to which x ", from, " broadcasts");
  return dims;
}

DDim Tiled(const DDim& from, const IntArray& repeat_times) {
  const DDim given = ToDims("repeat_times", repeat_times);
  const int rank = std::max(from.size(), given.size());
  const DDim times = given.Aligned(rank, 1);
  DDim dims = from.Aligned(rank, 1);
  for (int axis = 0; axis < rank; ++axis) {
    PHI_CHECK(times[axis] >= 0, "repeat_times is ", given, "; expected no negative count");
    if (__builtin_mul_overflow(dims[axis], times[axis], &dims[axis])) {
      Throw(ErrorCode::kOutOfMemory, "x ", from, " repeated ", given,
            " times has more than 2^56 elements");
    }
  }
  return dims;
}

DDim Squeezed(const DDim& from, const IntArray& axes) {
  const int count = std::max(from.size(), 1);
  DDim listed = DDim::Filled(count, axes.size() == 0);
  for (int64_t axis : axes) {
    PHI_CHECK(axis >= -count && axis < count, "axis is ", axes.GetData(), "; expected axes of a ",
              from.size(), "-d tensor");
    listed[axis < 0 ? axis + count : axis] = true;
  }
  DDim dims;
  for (int axis = 0; axis < from.size(); ++axis) {
    if (!listed[axis] || from[axis] != 1) dims.push_back(from[axis]);
  }
  return dims;
}

DDim Unsqueezed(DDim dims, const IntArray& axes) {
  for (int64_t axis : axes) dims.insert(ResolveNewAxis(axis, dims.size()), 1);
  return dims;
}

DDim Sliced(const DDim& from, const std::vector<int64_t>& axes, const IntArray& starts,
            const IntArray& ends, const std::vector<int64_t>& infer_flags,
            const std::vector<int64_t>& decrease_axis) {
  const SliceGeometry g = ResolveSlice(from, axes, starts, ends, infer_flags, decrease_axis);
  return WithoutUnitAxes("decrease_axis", g.sizes, decrease_axis);
}

void CheckFlip(const MetaTensor& x, const std::vector<int>& axis) {
  ResolveAxes("axis", ToInt64(axis), x.rank());
}

void CheckRoll(const MetaTensor& x, const IntArray& shifts, const std::vector<int64_t>& axes) {
  PHI_CHECK(shifts.size() == std::max<size_t>(axes.size(), 1), "shifts is ", shifts.GetData(),
            " and axis is ", axes, "; expected one shift for each axis, or one and no axis");
  for (int64_t axis : axes) ResolveAxes("axis", {axis}, x.rank());
}

void CheckShuffle(const char* name, const MetaTensor& x, int group) {
  PHI_CHECK(x.rank() >= 2 && x.rank() < DDim::kMaxRank, name, " has shape ", x.dims(),
            "; expected 2 to ", DDim::kMaxRank - 1, " axes");
  PHI_CHECK(group > 0 && x.dims()[1] % group == 0, "group is ", group,
            "; expected a divisor of the ", x.dims()[1], " channels");
}

DataType ParseOutputDataType(const std::string& name, DataType unchanged) {
  if (name == "fp32") return DataType::FLOAT32;
  if (name == "bf16") return DataType::BFLOAT16;
  if (name == "int8") return DataType::INT8;
  if (name == "uint8") return DataType::UINT8;
  PHI_CHECK(name.empty(), "output_data_type is '", name,
            "'; expected fp32, bf16, int8, uint8 or ''");
  return unchanged;
}

void CheckAndInferGradient(const InferContext& ctx, const MetaList& x, const MetaTensor& out_grad,
                           const DDim& result, std::vector<MetaTensor>* x_grad) {
  ctx.CheckOneDataType();
  ctx.CheckShape(out_grad, result, kResultShape);
  for (const MetaTensor* member : x) x_grad->push_back(*member);
}

void CheckAndInferGradient(const InferContext& ctx, const MetaTensor& x, const MetaTensor& out_grad,
                           const DDim& result, MetaTensor* x_grad) {
  ctx.CheckOneDataType();
  ctx.CheckShape(out_grad, result, kResultShape);
  InferGradient(x, x_grad);
}

}  // namespace

void ConcatInferMeta(const InferContext&, const MetaList& x, int axis, MetaTensor* out) {
  *out = Concatenated("x", x, axis);
}

void ConcatGradInferMeta(const InferContext& ctx, const MetaList& x, const MetaTensor& out_grad,
                         int axis, std::vector<MetaTensor>* x_grad) {
  CheckAndInferGradient(ctx, x, out_grad, Concatenated("x", x, axis).dims(), x_grad);
}

void StackInferMeta(const InferContext&, const MetaList& x, int axis, MetaTensor* out) {
  *out = Stacked(x, axis);
}

void StackGradInferMeta(const InferContext& ctx, const MetaList& x, const MetaTensor& out_grad,
                        int axis, std::vector<MetaTensor>* x_grad) {
  CheckAndInferGradient(ctx, x, out_grad, Stacked(x, axis).dims(), x_grad);
}

void SplitInferMeta(const InferContext&, const MetaTensor& x, const IntArray& sections, int axis,
                    std::vector<MetaTensor>* out) {
  axis = ResolveAxisOf("x", x, axis);
  const auto open = std::ranges::count(sections, -1);
  int64_t left = x.dims()[axis];
  bool fits = sections.size() > 0 && open <= 1;
  for (int64_t size : sections) {
    fits &= size >= -1 && size <= left;
    if (fits && size > 0) left -= size;
  }
  PHI_CHECK(fits && (open || left == 0), "sections is ", sections.GetData(),
            "; expected sizes that add up to ", x.dims()[axis], ", with at most one -1");
  DDim dims = x.dims();
  for (int64_t size : sections) {
    dims[axis] = size == -1 ? left : size;
    out->emplace_back(x.dtype(), dims);
  }
}

void SplitWithNumInferMeta(const InferContext&, const MetaTensor& x, int num, int axis,
                           std::vector<MetaTensor>* out) {
  axis = ResolveAxisOf("x", x, axis);
  DDim dims = x.dims();
  PHI_CHECK(num > 0 && dims[axis] % num == 0, "num is ", num, "; expected a divisor of ",
            dims[axis], ", the size of axis ", axis);
  PHI_CHECK(num <= kMostParts, "num is ", num, "; expected at most ", kMostParts);
  dims[axis] /= num;
  out->assign(num, {x.dtype(), dims});
}

void SplitGradInferMeta(const InferContext&, const MetaList& out_grad, int axis,
                        MetaTensor* x_grad) {
  InferGradient(Concatenated("out_grad", out_grad, axis), x_grad);
}

void SliceInferMeta(const InferContext&, const MetaTensor& input, const std::vector<int64_t>& axes,
                    const IntArray& starts, const IntArray& ends,
                    const std::vector<int64_t>& infer_flags,
                    const std::vector<int64_t>& decrease_axis, MetaTensor* out) {
  *out = {input.dtype(), Sliced(input.dims(), axes, starts, ends, infer_flags, decrease_axis)};
}

void SliceGradInferMeta(const InferContext& ctx, const MetaTensor& input,
                        const MetaTensor& out_grad, const std::vector<int64_t>& axes,
                        const IntArray& starts, const IntArray& ends,
                        const std::vector<int64_t>& infer_flags,
                        const std::vector<int64_t>& decrease_axis, MetaTensor* input_grad) {
  const DDim result = Sliced(input.dims(), axes, starts, ends, infer_flags, decrease_axis);
  CheckAndInferGradient(ctx, input, out_grad, result, input_grad);
}

void StridedSliceInferMeta(const InferContext&, const MetaTensor& x, const std::vector<int>& axes,
                           const IntArray& starts, const IntArray& ends, const IntArray& strides,
                           MetaTensor* out) {
  *out = {x.dtype(), ResolveSlice(x.dims(), ToInt64(axes), starts, ends, &strides).sizes};
}

void StridedSliceGradInferMeta(const InferContext& ctx, const MetaTensor& x,
                               const MetaTensor& out_grad, const std::vector<int>& axes,
                               const IntArray& starts, const IntArray& ends,
                               const IntArray& strides, MetaTensor* x_grad) {
  const DDim result = ResolveSlice(x.dims(), ToInt64(axes), starts, ends, &strides).sizes;
  CheckAndInferGradient(ctx, x, out_grad, result, x_grad);
}

void PadInferMeta(const InferContext&, const MetaTensor& x, const std::vector<int>& paddings,
                  const Scalar& pad_value, MetaTensor* out) {
  CheckHolds(x.dtype(), "pad_value", pad_value);
  *out = {x.dtype(), ResolvePad(x.dims(), paddings).output};
}

void PadGradInferMeta(const InferContext& ctx, const MetaTensor& x, const MetaTensor& out_grad,
                      const std::vector<int>& paddings, const Scalar&, MetaTensor* x_grad) {
  CheckAndInferGradient(ctx, x, out_grad, ResolvePad(x.dims(), paddings).output, x_grad);
}

void Pad3dInferMeta(const InferContext&, const MetaTensor& x, const IntArray& paddings,
                    const std::string& mode, double pad_value, const std::string& data_format,
                    MetaTensor* out) {
  const PadGeometry g = ResolvePad3d(x.dims(), paddings, mode, data_format);
  if (g.mode == PadMode::kConstant) CheckHolds(x.dtype(), "pad_value", Scalar(pad_value));
  *out = {x.dtype(), g.output};
}

void Pad3dGradInferMeta(const InferContext& ctx, const MetaTensor& x, const MetaTensor& out_grad,
                        const IntArray& paddings, const std::string& mode, double,
                        const std::string& data_format, MetaTensor* x_grad) {
  const DDim result = ResolvePad3d(x.dims(), paddings, mode, data_format).output;
  CheckAndInferGradient(ctx, x, out_grad, result, x_grad);
}

void ExpandInferMeta(const InferContext&, const MetaTensor& x, const IntArray& shape,
                     MetaTensor* out) {
  *out = {x.dtype(), Expanded(x.dims(), shape)};
}

void ExpandGradInferMeta(const InferContext& ctx, const MetaTensor& x, const MetaTensor& out_grad,
                         const IntArray& shape, MetaTensor* x_grad) {
  CheckAndInferGradient(ctx, x, out_grad, Expanded(x.dims(), shape), x_grad);
}

void TileInferMeta(const InferContext&, const MetaTensor& x, const IntArray& repeat_times,
                   MetaTensor* out) {
  *out = {x.dtype(), Tiled(x.dims(), repeat_times)};
}

void TileGradInferMeta(const InferContext& ctx, const MetaTensor& x, const MetaTensor& out_grad,
                       const IntArray& repeat_times, MetaTensor* x_grad) {
  CheckAndInferGradient(ctx, x, out_grad, Tiled(x.dims(), repeat_times), x_grad);
}

void FlipInferMeta(const InferContext&, const MetaTensor& x, const std::vector<int>& axis,
                   MetaTensor* out) {
  CheckFlip(x, axis);
  *out = x;
}

void FlipGradInferMeta(const InferContext&, const MetaTensor& out_grad,
                       const std::vector<int>& axis, MetaTensor* x_grad) {
  CheckFlip(out_grad, axis);
  InferGradient(out_grad, x_grad);
}

void RollInferMeta(const InferContext&, const MetaTensor& x, const IntArray& shifts,
                   const std::vector<int64_t>& axis, MetaTensor* out) {
  CheckRoll(x, shifts, axis);
  *out = x;
}

void RollGradInferMeta(const InferContext& ctx, const MetaTensor& x, const MetaTensor& out_grad,
                       const IntArray& shifts, const std::vector<int64_t>& axis,
                       MetaTensor* x_grad) {
  CheckRoll(x, shifts, axis);
  CheckAndInferGradient(ctx, x, out_grad, x.dims(), x_grad);
}

void SqueezeInferMeta(const InferContext&, const MetaTensor& x, const IntArray& axis,
                      MetaTensor* out) {
  *out = {x.dtype(), Squeezed(x.dims(), axis)};
}

void SqueezeGradInferMeta(const InferContext& ctx, const MetaTensor& x, const MetaTensor& out_grad,
                          const IntArray& axis, MetaTensor* x_grad) {
  CheckAndInferGradient(ctx, x, out_grad, Squeezed(x.dims(), axis), x_grad);
}

void UnsqueezeInferMeta(const InferContext&, const MetaTensor& x, const IntArray& axis,
                        MetaTensor* out) {
  *out = {x.dtype(), Unsqueezed(x.dims(), axis)};
}

void UnsqueezeGradInferMeta(const InferContext& ctx, const MetaTensor& x,
                            const MetaTensor& out_grad, const IntArray& axis, MetaTensor* x_grad) {
  CheckAndInferGradient(ctx, x, out_grad, Unsqueezed(x.dims(), axis), x_grad);
}

void FlattenInferMeta(const InferContext&, const MetaTensor& x, int start_axis, int stop_axis,
                      MetaTensor* out) {
  const DDim from = x.dims().Aligned(std::max(x.rank(), 1), 1);
  const int rank = from.size();
  const int first = start_axis < 0 ? start_axis + rank : start_axis;
  const int last = stop_axis < 0 ? stop_axis + rank : stop_axis;
  PHI_CHECK(0 <= first && first <= last && last < rank, "start_axis is ", start_axis,
            " and stop_axis is ", stop_axis, "; expected two axes of a ", x.rank(),
            "-d tensor, in order");
  DDim dims = from.Slice(0, first);
  dims.push_back(product(from.Slice(first, last + 1)));
  for (int64_t size : from.Slice(last + 1, rank)) dims.push_back(size);
  *out = {x.dtype(), dims};
}

void ShuffleChannelInferMeta(const InferContext&, const MetaTensor& x, int group, MetaTensor* out) {
  CheckShuffle("x", x, group);
  *out = x;
}

void ShuffleChannelGradInferMeta(const InferContext&, const MetaTensor& out_grad, int group,
                                 MetaTensor* x_grad) {
  CheckShuffle("out_grad", out_grad, group);
  InferGradient(out_grad, x_grad);
}

void AssignInferMeta(const InferContext&, const MetaTensor& x, MetaTensor* out) { *out = x; }

void AssignGradInferMeta(const InferContext&, const MetaTensor& out_grad, MetaTensor* x_grad) {
  InferGradient(out_grad, x_grad);
}

void FusedTransposeInferMeta(const InferContext& ctx, const MetaTensor& x,
                             const std::vector<int>& axis,
                             const std::vector<int>& fused_squeeze2_axes,
                             const std::vector<int>& fused_unsqueeze2_axes,
                             const std::vector<int>& fused_reshape2_shape, float scale, float shift,
                             const std::string& output_data_type, MetaTensor* out) {
  PHI_CHECK(std::isfinite(scale), "scale is ", scale, "; expected a finite number");
  PHI_CHECK(std::isfinite(shift) && shift == std::trunc(shift), "shift is ", shift,
            "; expected a whole number");
  PHI_CHECK(fused_unsqueeze2_axes.empty() || fused_reshape2_shape.empty(),
            "fused_unsqueeze2_axes and fused_reshape2_shape are both given; expected at most one");
  const DDim from = WithoutUnitAxes("fused_squeeze2_axes", x.dims(), ToInt64(fused_squeeze2_axes));
  PHI_CHECK(std::ssize(axis) == from.size(), "axis is ", axis, "; expected each axis of ", from);
  const DDim transposed = from.Permuted(ResolveAxes("axis", ToInt64(axis), from.size()));
  *out = {ParseOutputDataType(output_data_type, x.dtype()),
          Unsqueezed(transposed, ToInt64(fused_unsqueeze2_axes))};
  if (!fused_reshape2_shape.empty()) {
    ReshapeInferMeta(ctx, MetaTensor(*out), ToInt64(fused_reshape2_shape), out);
  }
}

}  // namespace phi
