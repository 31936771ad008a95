#include "onednn/tuned/conv_setup.h"

#include <limits>

#include "onednn/backend.h"
#include "onednn/packing.h"
#include "onednn/tuned/formulas.h"

namespace phi::simd {
namespace {

template <typename Pack>
DenseTensor Packed(const OneDNNContext& dev_ctx, const DenseTensor& filter, int form, Pack&& pack) {
  return onednn::KeptOrPacked(dev_ctx, filter, StateKey(form, filter.dims(), filter.strides()),
                              pack);
}

DenseTensor Panels(const OneDNNContext& dev_ctx, const FilterView& filter, int64_t panel_size,
                   void (*pack)(const FilterView&, Range, float*)) {
  const int64_t panels = CeilDiv(filter.outputs, LoopsFor(filter.outputs).panel_width);
  const DenseTensor packed = Floats(dev_ctx, panels * panel_size);
  ParallelFor(panels, panel_size,
              [&](int64_t begin, int64_t end) { pack(filter, {begin, end}, Data(packed)); });
  return packed;
}

// And not all zeros, which stay exact.
bool HasWholeWeights(const FilterView& filter, int64_t output) {
  bool has_weight = false;
  for (int64_t input = 0; input < filter.inputs; ++input) {
    const float* taps = filter.data + output * filter.output_stride + input * filter.input_stride;
    for (int tap = 0; tap < 9; ++tap) {
      const float weight = taps[tap / 3 * filter.row_stride + tap % 3 * filter.column_stride];
      if (!IsWhole(weight)) return false;
      has_weight |= weight != 0;
    }
  }
  return has_weight;
}

}  // namespace

PostOps PostOpsFor(const Activation& activation) {
  if (!activation.kind) return {};
  if (activation.kind == Activation::kRelu) {
    return {.kind = PostOps::kClamp, .attributes = {0, std::numeric_limits<float>::infinity()}};
  }
  return {
      .kind = activation.kind == Activation::kClip        ? PostOps::kClamp
              : activation.kind == Activation::kHardSwish ? PostOps::kHardSwish
                                                          : PostOps::kFormula,
      .formula = FormulaOf(StepOf(activation).function),
      .attributes = {static_cast<float>(activation.alpha), static_cast<float>(activation.beta)}};
}

Convolution ShapesOf(const ConvGeometry& g) {
  return {
      .height = g.input[2],
      .width = g.input[3],
      .channels = g.input[1],
      .result_height = g.output[2],
      .result_width = g.output[3],
      .result_channels = g.output[1],
      .filter_height = g.filter[2],
      .filter_width = g.filter[3],
      .stride_y = g.strides[0],
      .stride_x = g.strides[1],
      .dilation_y = g.dilations[0],
      .dilation_x = g.dilations[1],
      .pad_top = g.pad_before[0],
      .pad_left = g.pad_before[1],
      .post_ops = {},
  };
}

LoopEpilogue::LoopEpilogue(const OneDNNContext& dev_ctx, const Epilogue& epilogue)
    : post_ops(PostOpsFor(epilogue.activation)) {
  if (epilogue.bias) post_ops.bias = Data(bias = RowMajor(dev_ctx, *epilogue.bias));
  if (epilogue.residual) {
    post_ops.residual = Data(residual = InOrder(dev_ctx, *epilogue.residual, ChannelsLastOrder(4)));
  }
}

ConvMemory::ConvMemory(const OneDNNContext& dev_ctx, const ConvGeometry& g, DenseTensor given_image,
                       const Epilogue& given_epilogue, Convolution& conv)
    : image(std::move(given_image)),
      result(dev_ctx.Empty({image.dtype(), g.output}, ChannelsLastOrder(4))),
      epilogue(dev_ctx, given_epilogue) {
  static constinit float some_zeros[4096] = {};
  const bool needs_more = conv.channels > std::ssize(some_zeros);
  if (needs_more) zeros = Full(dev_ctx, {image.dtype(), {conv.channels}}, 0);
  conv.zeros = needs_more ? Data(zeros) : some_zeros;
  conv.image = Data(image);
  conv.result = Data(result);
  conv.post_ops = epilogue.post_ops;
}

void NoteAlgorithm(const OneDNNContext& dev_ctx, std::string_view name, const ConvGeometry& g) {
  if (Trace* trace = dev_ctx.trace()) {
    trace->notes.push_back(
        StrCat("our ", name, " convolution, with ", NameOf(IsaFor(g.output[1]))));
  }
}

FilterView ViewOf(const DenseTensor& filter) {
  const DDim &dims = filter.dims(), &strides = filter.strides();
  return {Data(filter), dims[0],    dims[1],    dims[2],   dims[3],
          strides[0],   strides[1], strides[2], strides[3]};
}

DenseTensor DirectPanels(const OneDNNContext& dev_ctx, const FilterView& filter) {
  const ConvLoops& loops = LoopsFor(filter.outputs);
  return Panels(dev_ctx, filter, filter.height * filter.width * filter.inputs * loops.panel_width,
                loops.pack_direct);
}

DenseTensor PackedDirect(const OneDNNContext& dev_ctx, const DenseTensor& filter) {
  return Packed(dev_ctx, filter, 1, [&] { return DirectPanels(dev_ctx, ViewOf(filter)); });
}

DenseTensor PackedWinograd(const OneDNNContext& dev_ctx, const DenseTensor& filter,
                           const WinogradLoops::Scheme& loops) {
  // No two schemes have panels of the same size.
  return Packed(dev_ctx, filter, loops.panel_size(1), [&] {
    const FilterView view = ViewOf(filter);
    for (int64_t output = 0; output < view.outputs; ++output) {
      if (HasWholeWeights(view, output)) return Floats(dev_ctx, 0);
    }
    return Panels(dev_ctx, view, loops.panel_size(view.inputs), loops.pack);
  });
}

DenseTensor PackedDepthwise(const OneDNNContext& dev_ctx, const DenseTensor& filter) {
  const DDim &dims = filter.dims(), &strides = filter.strides();
  return Packed(dev_ctx, filter, -1, [&] {
    const DenseTensor packed = Floats(dev_ctx, filter.numel());
    float* to = Data(packed);
    for (int64_t row = 0; row < dims[2]; ++row) {
      for (int64_t column = 0; column < dims[3]; ++column) {
        const float* from = Data(filter) + row * strides[2] + column * strides[3];
        for (int64_t channel = 0; channel < dims[0]; ++channel) *to++ = from[channel * strides[0]];
      }
    }
    return packed;
  });
}

}  // namespace phi::simd
