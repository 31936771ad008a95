// Data movement over strided views, for any dtype. movement_kernels.h makes kernels of it.
#pragma once

#include <vector>

#include "impl/blocks/blocks.h"
#include "impl/blocks/view_blocks.h"
#include "phi/infermeta/movement_geometry.h"

namespace phi::movement {

// The axis order of a result that has the axes of `x`: channels-last if x is, or else row-major.
inline DDim OrderLike(const DenseTensor& x) {
  const DDim row_major = DDim::Axes(x.rank());
  if (x.rank() < 3 || x.is_contiguous()) return row_major;
  DDim channels_last = row_major;
  std::rotate(channels_last.begin() + 1, channels_last.begin() + 2, channels_last.end());
  return x.IsDenseIn(channels_last) ? channels_last : row_major;
}

inline DDim SizesOtherThanOne(const DDim& dims) {
  DDim sizes;
  for (int64_t size : dims) {
    if (size != 1) sizes.push_back(size);
  }
  return sizes;
}

// A view as `dims`, which differs from the shape of `x` only by axes of size 1.
inline DenseTensor WithUnitAxes(const DenseTensor& x, const DDim& dims) {
  DDim strides = RowMajorStrides(dims);
  for (int axis = 0, own = 0; axis < dims.size(); ++axis) {
    if (dims[axis] == 1) continue;
    while (x.dims()[own] == 1) ++own;
    strides[axis] = x.strides()[own++];
  }
  return x.View(dims, strides);
}

inline DenseTensor Select(DenseTensor x, const SliceGeometry& g) {
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (g.sizes[axis] == x.dims()[axis] && g.steps[axis] == 1) continue;
    x = SliceAxis(x, axis, g.starts[axis], g.sizes[axis], g.steps[axis]);
  }
  return x;
}

template <typename Context>
DenseTensor CopyOf(const Context& dev_ctx, const DenseTensor& x, const DDim& order) {
  DenseTensor copy = dev_ctx.Empty(x, order);
  Paste(dev_ctx, x, copy);
  return copy;
}

template <typename Context>
DenseTensor Zeros(const Context& dev_ctx, const MetaTensor& meta, const DDim& order) {
  DenseTensor zeros = dev_ctx.Empty(meta, order);
  Fill(dev_ctx, Scalar(0.0), zeros);
  return zeros;
}

// Copies only if `x` has gaps, or if axes merge that are not row-major.
template <typename Context>
DenseTensor Reshape(const Context& dev_ctx, const DenseTensor& x, const DDim& dims) {
  if (!x.is_contiguous() && x.is_dense() &&
      SizesOtherThanOne(x.dims()) == SizesOtherThanOne(dims)) {
    return WithUnitAxes(x, dims);
  }
  return RowMajor(dev_ctx, x).Reshaped(dims);
}

template <typename Context>
void Concat(const Context& dev_ctx, const std::vector<const DenseTensor*>& parts, int axis,
            DenseTensor* out) {
  if (axis < 0) axis += out->rank();
  // The largest part chooses the layout, so that the least is transposed.
  *out = dev_ctx.Empty(*out, OrderLike(*std::ranges::max(parts, {}, &DenseTensor::numel)));
  int64_t start = 0;
  for (const DenseTensor* part : parts) {
    Paste(dev_ctx, *part, SliceAxis(*out, axis, start, part->dims()[axis]));
    start += part->dims()[axis];
  }
}

template <typename Context>
void Split(const Context& dev_ctx, const DenseTensor& x, int axis,
           const std::vector<DenseTensor*>& parts) {
  if (axis < 0) axis += x.rank();
  const DDim order = OrderLike(x);
  int64_t start = 0;
  for (DenseTensor* part : parts) {
    *part = CopyOf(dev_ctx, SliceAxis(x, axis, start, part->dims()[axis]), order);
    start += part->dims()[axis];
  }
}

template <typename Context>
void Slice(const Context& dev_ctx, const DenseTensor& x, const SliceGeometry& g, DenseTensor* out) {
  const DDim order = out->rank() == x.rank() ? OrderLike(x) : DDim::Axes(out->rank());
  *out = CopyOf(dev_ctx, WithUnitAxes(Select(x, g), out->dims()), order);
}

template <typename Context>
void SliceGrad(const Context& dev_ctx, const DenseTensor& out_grad, const SliceGeometry& g,
               DenseTensor* x_grad) {
  const DenseTensor selected = WithUnitAxes(out_grad, g.sizes);
  *x_grad = Zeros(dev_ctx, *x_grad, OrderLike(selected));
  Paste(dev_ctx, selected, Select(*x_grad, g));
}

template <typename Context>
DenseTensor Flip(const Context& dev_ctx, DenseTensor x, const std::vector<int>& axes) {
  const DDim order = OrderLike(x);
  for (int axis : axes) {
    if (axis < 0) axis += x.rank();
    x = SliceAxis(x, axis, x.dims()[axis] - 1, x.dims()[axis], -1);
  }
  return CopyOf(dev_ctx, x, order);
}

// `shifts` has one for each axis, from 0 to below its size.
template <typename Context>
void PasteRolled(const Context& dev_ctx, const DenseTensor& source, const DenseTensor& target,
                 DDim shifts) {
  const int axis = std::ranges::find_if(shifts, [](int64_t s) { return s > 0; }) - shifts.begin();
  if (axis == shifts.size()) return Paste(dev_ctx, source, target);
  const int64_t shift = std::exchange(shifts[axis], 0), rest = source.dims()[axis] - shift;
  PasteRolled(dev_ctx, SliceAxis(source, axis, 0, rest), SliceAxis(target, axis, shift, rest),
              shifts);
  PasteRolled(dev_ctx, SliceAxis(source, axis, rest, shift), SliceAxis(target, axis, 0, shift),
              shifts);
}

// `direction` is -1 to roll back.
template <typename Context>
DenseTensor Roll(const Context& dev_ctx, const DenseTensor& x, const IntArray& shifts,
                 const std::vector<int64_t>& axes, int direction) {
  if (axes.empty()) {
    const DenseTensor flat = RowMajor(dev_ctx, x).Reshaped({x.numel()});
    return Roll(dev_ctx, flat, shifts, {0}, direction).Reshaped(x.dims());
  }
  DDim totals = DDim::Filled(x.rank(), 0);
  for (size_t i = 0; i < axes.size(); ++i) {
    const int axis = axes[i] < 0 ? axes[i] + x.rank() : axes[i];
    const int64_t size = x.dims()[axis];
    totals[axis] = (totals[axis] + shifts[i] % size * direction + size) % size;
  }
  DenseTensor out = dev_ctx.Empty(x, OrderLike(x));
  PasteRolled(dev_ctx, x, out, totals);
  return out;
}

template <typename Context>
DenseTensor ShuffleChannels(const Context& dev_ctx, const DenseTensor& x, int64_t groups) {
  const int64_t members = x.dims()[1] / groups;
  const auto by_group = [&](const DenseTensor& tensor, int64_t group_step, int64_t member_step) {
    DDim dims = tensor.dims(), strides = tensor.strides();
    dims[1] = members;
    dims.insert(1, groups);
    strides.insert(1, strides[1] * group_step);
    strides[2] *= member_step;
    return tensor.View(dims, strides);
  };
  DenseTensor out = dev_ctx.Empty(x, OrderLike(x));
  Paste(dev_ctx, by_group(x, members, 1), by_group(out, 1, groups));
  return out;
}

// `x` at position `before` of a larger or smaller `out`, with `value` around it.
template <typename Context>
void PadWithValue(const Context& dev_ctx, DenseTensor x, const DDim& before, const Scalar& value,
                  DenseTensor* out) {
  const DDim order = OrderLike(x);
  DenseTensor rest = *out = dev_ctx.Empty(*out, order);
  for (int axis : order) {
    const int64_t size = rest.dims()[axis];
    if (before[axis] == 0 && size == x.dims()[axis]) continue;
    const int64_t first = std::clamp<int64_t>(before[axis], 0, size);
    const int64_t last = std::clamp<int64_t>(before[axis] + x.dims()[axis], 0, size);
    Fill(dev_ctx, value, SliceAxis(rest, axis, 0, first));
    Fill(dev_ctx, value, SliceAxis(rest, axis, last, size - last));
    rest = SliceAxis(rest, axis, first, last - first);
    x = SliceAxis(x, axis, first - before[axis], last - first);
  }
  Paste(dev_ctx, x, rest);
}

// Cropping and padding are each other's gradient.
template <typename Context>
void PadWithValueGrad(const Context& dev_ctx, const DenseTensor& out_grad, DDim before,
                      DenseTensor* x_grad) {
  for (int64_t& position : before) position = -position;
  PadWithValue(dev_ctx, out_grad, before, Scalar(0.0), x_grad);
}

// The part of `padded` that holds the input.
inline DenseTensor Interior(const DenseTensor& padded, const PadGeometry& g) {
  return Select(padded, {g.before, g.input, DDim::Filled(padded.rank(), 1)});
}

struct BorderCopy {
  DenseTensor source, target;
};

// The copies within `padded` that make its border from its interior, in the order they must run.
inline std::vector<BorderCopy> BorderCopies(const DenseTensor& padded, const PadGeometry& g) {
  std::vector<BorderCopy> copies;
  SliceGeometry done{g.before, g.input, DDim::Filled(padded.rank(), 1)};
  const DDim order = padded.AxisOrder();
  // Inner axes first: they copy short runs, and so should copy the least.
  for (int i = padded.rank() - 1; i >= 0; --i) {
    const int axis = order[i];
    const int64_t size = g.output[axis];
    int64_t first = g.before[axis], last = first + g.input[axis];
    done.starts[axis] = 0;
    done.sizes[axis] = size;
    const DenseTensor band = Select(padded, done);
    const auto copy = [&](int64_t to, int64_t count, int64_t from, int64_t step) {
      if (count == 0) return;
      copies.push_back(
          {SliceAxis(band, axis, from, count, step), SliceAxis(band, axis, to, count)});
    };
    if (g.mode == PadMode::kReflect) {
      copy(0, first, 2 * first, -1);
      copy(last, size - last, last - 2, -1);
    } else if (g.mode == PadMode::kReplicate || g.input[axis] == 1) {
      copy(0, first, first, 0);
      copy(last, size - last, last - 1, 0);
    } else {
      // Each copy doubles what is done, so a wide border takes few.
      while (first > 0 || last < size) {
        const int64_t period = (last - first) / g.input[axis] * g.input[axis];
        const int64_t back = std::min(period, first), on = std::min(period, size - last);
        copy(first - back, back, first - back + period, 1);
        copy(last, on, last - period, 1);
        first -= back;
        last += on;
      }
    }
  }
  return copies;
}

// `x` with a border made of its own elements. It is not empty.
template <typename Context>
DenseTensor PadWithSelf(const Context& dev_ctx, const DenseTensor& x, const PadGeometry& g) {
  DenseTensor out = dev_ctx.Empty({x.dtype(), g.output}, OrderLike(x));
  Paste(dev_ctx, x, Interior(out, g));
  for (const BorderCopy& copy : BorderCopies(out, g)) Paste(dev_ctx, copy.source, copy.target);
  return out;
}

template <typename Context>
DenseTensor PadWithSelfGrad(const Context& dev_ctx, const DenseTensor& out_grad,
                            const PadGeometry& g) {
  const DDim order = OrderLike(out_grad);
  const DenseTensor sums = CopyOf(dev_ctx, out_grad, order);
  const std::vector<BorderCopy> copies = BorderCopies(sums, g);
  for (auto copy = copies.rbegin(); copy != copies.rend(); ++copy) {
    Accumulate(dev_ctx, copy->target, copy->source);
  }
  return CopyOf(dev_ctx, Interior(sums, g), order);
}

}  // namespace phi::movement
