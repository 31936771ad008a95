// A transposed convolution along one row, as an ordinary one ("sub-pixel convolution").
//
// At stride s, the result at q s + r sums x[q - j] w[j s + r] over j. So for each phase r it is a
// convolution of x with every s-th tap. In channels-last memory the s phases of a q lie side by
// side, just as s times as many channels would. One direct convolution therefore writes them all,
// with no zeros inserted, and fills its panels even if the result has few channels.
#include "onednn/long_sums.h"
#include "onednn/packing.h"
#include "onednn/tuned/conv_setup.h"

namespace phi::simd {
namespace {

// That convolution, for the q that the result has a part of.
ConvGeometry OverPhases(const ConvGeometry& g) {
  const int64_t stride = g.strides[1], taps = g.filter[3] / stride;
  const int64_t channels = stride * g.input[1], first = g.pad_before[1] / stride;
  const int64_t end = CeilDiv(g.pad_before[1] + g.input[3], stride);
  return {.format = g.format,
          .input = g.output,
          .output = {g.input[0], channels, 1, end - first},
          .filter = {channels, g.output[1], 1, taps},
          .strides = {1, 1},
          .dilations = {1, 1},
          .pad_before = {0, taps - 1 - first},
          .pad_after = {0, end - g.output[3]}};
}

// Empty if a weight is not finite, which the padding's zeros would spread.
DenseTensor PackedPhases(const OneDNNContext& dev_ctx, const DenseTensor& filter, int64_t stride) {
  const DDim &dims = filter.dims(), &steps = filter.strides();
  return onednn::KeptOrPacked(dev_ctx, filter, StateKey(-stride, dims, steps), [&] {
    const int64_t inputs = dims[0], taps = dims[3] / stride;
    const DenseTensor by_phase = dev_ctx.ToRowMajor(
        {MetaTensor(filter.dtype(), {stride, dims[1], inputs, taps}), filter.storage(),
         filter.raw_data(), DDim{steps[3], steps[1], steps[0], stride * steps[3]}});
    float* const weights = Data(by_phase);
    if (!std::all_of(weights, weights + filter.numel(), [](float w) { return std::isfinite(w); })) {
      return Floats(dev_ctx, 0);
    }
    return DirectPanels(dev_ctx, {weights + taps - 1, stride * dims[1], inputs, 1, taps,
                                  inputs * taps, taps, 0, -1});
  });
}

}  // namespace

bool FitsPhases(const ConvGeometry& g) {
  const bool is_one_row = g.input[2] * g.output[2] * g.filter[2] == 1 && g.pad_before[0] == 0;
  if (!is_one_row || g.groups > 1 || g.dilations[1] > 1 || product(g.input) == 0) return false;
  // Otherwise some phases would have a zero for a tap, which would spread an infinity.
  if (g.strides[1] == 1 || g.filter[3] % g.strides[1] != 0) return false;
  const ConvGeometry phases = OverPhases(g);
  return g.pad_before[1] >= 0 && FitsDirect(phases) &&
         onednn::ResultTerms(phases) <= onednn::kLongestSum;
}

std::optional<DenseTensor> TransposeByPhases(const OneDNNContext& dev_ctx, const ConvGeometry& g,
                                             const DenseTensor& filter, const DenseTensor& x,
                                             const Epilogue& epilogue) {
  const int64_t stride = g.strides[1], channels = g.input[1];
  const DenseTensor packed = PackedPhases(dev_ctx, filter, stride);
  if (packed.numel() == 0) return std::nullopt;

  // A residual lacks the ends that are cut off below, so with one the epilogue has to wait.
  Epilogue fused = epilogue.residual ? Epilogue{} : epilogue;
  DenseTensor bias;
  if (fused.bias) {
    const DenseTensor once = RowMajor(dev_ctx, *fused.bias);
    fused.bias = &(bias = Floats(dev_ctx, stride * channels));
    for (int64_t phase = 0; phase < stride; ++phase) {
      std::copy_n(Data(once), channels, Data(bias) + phase * channels);
    }
  }
  const DDim order = ChannelsLastOrder(4);
  const ConvGeometry phases = OverPhases(g);
  Convolution conv = ShapesOf(phases);
  const ConvMemory memory(dev_ctx, phases, InOrder(dev_ctx, x, order), fused, conv);
  conv.packed_filter = Data(packed);
  NoteAlgorithm(dev_ctx, "sub-pixel", phases);
  RunPacked(conv, g.input[0]);

  const int64_t row = g.input[3] * channels;
  const int64_t sample = g.input[0] > 1 ? conv.result_width * conv.result_channels : row;
  const DenseTensor cut(MetaTensor(x.dtype(), g.input), memory.result.storage(),
                        conv.result + g.pad_before[1] % stride * channels,
                        DDim{sample, 1, row, channels});
  const DenseTensor result = InOrder(dev_ctx, cut, order);
  return epilogue.residual ? ApplyEpilogue(dev_ctx, result, epilogue) : result;
}

}  // namespace phi::simd
