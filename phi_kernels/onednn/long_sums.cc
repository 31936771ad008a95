#include "long_sums.h"

#include "backend.h"
#include "impl/blocks/view_blocks.h"
#include "phi/core/strided.h"

namespace phi::inline rt::onednn {
namespace {

// A convolution that is part of another, and where its three tensors begin in the other's.
struct Part {
  explicit Part(const ConvGeometry& whole)
      : g(whole), input(DDim::Filled(g.input.size(), 0)), filter(input), output(input) {}

  // Once the filter or the output is cut along a spatial axis, keeps what their windows read.
  void FitInput(int axis) {
    const int along = axis - 2;
    const int64_t begin =
        output[axis] * g.strides[along] + filter[axis] * g.dilations[along] - g.pad_before[along];
    const int64_t end = begin + (g.output[axis] - 1) * g.strides[along] + g.Reach(along);
    input[axis] = std::clamp<int64_t>(begin, 0, g.input[axis]);
    g.input[axis] = std::clamp<int64_t>(end, input[axis], g.input[axis]) - input[axis];
    g.pad_before[along] = input[axis] - begin;
    g.pad_after[along] = end - input[axis] - g.input[axis];
  }

  ConvGeometry g;
  DDim input, filter, output;
};

void Halve(int64_t& size, int64_t& begin, bool is_second) {
  begin = is_second ? size / 2 : 0;
  size = is_second ? size - begin : size / 2;
}

// The first spatial axis that can be cut.
int LongAxis(const DDim& dims) {
  for (int axis = 2; axis < dims.size(); ++axis) {
    if (dims[axis] > 1) return axis;
  }
  Throw(ErrorCode::kUnsupported, "a group has too many channels for sums in float32");
}

// Along the filter's channel axis `side` if there are no groups, and else along its taps.
Part HalfOfFilter(const ConvGeometry& g, int side, bool is_second) {
  Part part(g);
  const int axis = g.groups == 1 && g.filter[side] > 1 ? side : LongAxis(g.filter);
  Halve(part.g.filter[axis], part.filter[axis], is_second);
  if (axis == 0) {
    Halve(part.g.output[1], part.output[1], is_second);
  } else if (axis == 1) {
    Halve(part.g.input[1], part.input[1], is_second);
  } else {
    part.FitInput(axis);
  }
  return part;
}

Part HalfOfOutput(const ConvGeometry& g, bool is_second) {
  Part part(g);
  const int axis = g.output[0] > 1 ? 0 : LongAxis(g.output);
  Halve(part.g.output[axis], part.output[axis], is_second);
  axis == 0 ? Halve(part.g.input[0], part.input[0], is_second) : part.FitInput(axis);
  return part;
}

DenseTensor Slice(DenseTensor x, const DDim& begin, const DDim& dims) {
  for (int axis = 0; axis < x.rank(); ++axis) x = SliceAxis(x, axis, begin[axis], dims[axis]);
  return x;
}

DenseTensor Zeros(const OneDNNContext& dev_ctx, const DDim& dims, const DDim& order) {
  return InOrder(dev_ctx, Full(dev_ctx, {DataType::FLOAT32, dims}, 0), order);
}

template <typename Compute>
DenseTensor SumOfHalves(const OneDNNContext& dev_ctx, Compute&& compute) {
  const DenseTensor first = compute(false);
  return Binary(dev_ctx, BinaryOp::kAdd, first, compute(true));
}

}  // namespace

DenseTensor ResultInHalves(const OneDNNContext& dev_ctx, const ConvGeometry& g,
                           const DenseTensor& input, const DenseTensor& filter,
                           const Epilogue& epilogue, const Half& half) {
  const DDim order = ChannelsLastOrder(input.rank());
  const DenseTensor sum = SumOfHalves(dev_ctx, [&](bool is_second) {
    const Part part = HalfOfFilter(g, 1, is_second);
    if (product(part.g.input) == 0) return Zeros(dev_ctx, g.output, order);
    return half(part.g, Slice(input, part.input, part.g.input),
                Slice(filter, part.filter, part.g.filter));
  });
  return ApplyEpilogue(dev_ctx, InOrder(dev_ctx, sum, order), epilogue);
}

DenseTensor InputGradInHalves(const OneDNNContext& dev_ctx, const ConvGeometry& g,
                              const DenseTensor& filter, const DenseTensor& out_grad,
                              const Half& half) {
  return SumOfHalves(dev_ctx, [&](bool is_second) {
    const Part part = HalfOfFilter(g, 0, is_second);
    const DenseTensor whole = Zeros(dev_ctx, g.input, ChannelsLastOrder(filter.rank()));
    if (product(part.g.input) == 0) return whole;
    DenseTensor reached = Slice(whole, part.input, part.g.input);
    CopyInto(half(part.g, Slice(filter, part.filter, part.g.filter),
                  Slice(out_grad, part.output, part.g.output)),
             &reached);
    return whole;
  });
}

DenseTensor FilterGradInHalves(const OneDNNContext& dev_ctx, const ConvGeometry& g,
                               const DenseTensor& input, const DenseTensor& out_grad,
                               const Half& half) {
  return SumOfHalves(dev_ctx, [&](bool is_second) {
    const Part part = HalfOfOutput(g, is_second);
    if (product(part.g.input) == 0) return Zeros(dev_ctx, g.filter, DDim::Axes(input.rank()));
    return half(part.g, Slice(input, part.input, part.g.input),
                Slice(out_grad, part.output, part.g.output));
  });
}

}  // namespace phi::inline rt::onednn
