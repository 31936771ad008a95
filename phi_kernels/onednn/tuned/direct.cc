// The direct convolution, as an implicit matrix product. In a channels-last image a pixel is a row
// of channels, so the result [pixels, output channels] is the product of the windows [pixels,
// taps * channels] and the filter [taps * channels, output channels]. The windows are never copied
// out, as im2col would: the loops get a pointer into the image for each pixel and tap, or to zeros
// for the padding.
//
// The filter is packed in panels of a few vectors of output channels. The innermost loop keeps the
// sums of kRows pixels by one panel in registers, and applies the epilogue before it stores them.
// The packed filter does not depend on the image, so a constant is packed once for all sizes.
#include <cstring>

#include "onednn/backend.h"
#include "onednn/long_sums.h"
#include "onednn/tuned/conv_setup.h"
#include "phi/core/strided.h"

namespace phi::simd {
namespace {

// A channels-last copy with the padding written out, so that `conv` has no border to treat apart.
DenseTensor WithPadding(const OneDNNContext& dev_ctx, const ConvGeometry& g,
                        const DenseTensor& input, Convolution& conv) {
  DDim dims = g.input;
  conv.height = dims[2] += g.pad_before[0] + g.pad_after[0];
  conv.width = dims[3] += g.pad_before[1] + g.pad_after[1];
  const DenseTensor padded = dev_ctx.Empty({input.dtype(), dims}, ChannelsLastOrder(4));
  const int64_t row_size = conv.width * conv.channels, margin = conv.pad_left * conv.channels;
  const DDim& strides = input.strides();
  const bool has_planes = strides[3] == 1;
  if (has_planes || input.IsDenseIn(ChannelsLastOrder(4))) {
    const auto fill = [&](int64_t begin, int64_t end) {
      for (int64_t row = begin; row < end; ++row) {
        float* to = Data(padded) + row * row_size;
        const int64_t y = row % conv.height - conv.pad_top;
        const int64_t filled = y < 0 || y >= g.input[2] ? 0 : g.input[3] * conv.channels;
        std::fill(to, to + margin, 0), std::fill(to + margin + filled, to + row_size, 0);
        if (filled == 0) continue;
        const float* from = Data(input) + row / conv.height * strides[0] + y * strides[2];
        if (has_planes) {
          BestLoops().conv->interleave(from, strides[1], conv.channels, g.input[3], to + margin);
        } else {
          std::copy_n(from, filled, to + margin);
        }
      }
    };
    ParallelFor(dims[0] * conv.height, row_size, std::cref(fill));
  } else {
    std::memset(Data(padded), 0, padded.numel() * sizeof(float));
    DenseTensor inside(input, padded.storage(), Data(padded) + conv.pad_top * row_size + margin,
                       padded.strides());
    CopyInto(input, &inside);
  }
  conv.pad_top = conv.pad_left = 0;
  return padded;
}

// With few channels one tap is too short a sum, and the loops join a filter's row into one only
// away from the border. If the image has to be copied anyway, it may as well lose its border. For a
// wide filter on a few colours, that is worth a copy.
bool WritesPadding(const ConvGeometry& g, const DenseTensor& input) {
  if (g.groups > 1 || g.input[1] >= 16) return false;
  const int64_t padding = std::max(std::ranges::max(g.pad_before), std::ranges::max(g.pad_after));
  if (input.IsDenseIn(ChannelsLastOrder(4))) {
    return g.input[1] <= 4 && g.output[2] > 1 && g.output[1] >= 32 && padding > 0 &&
           padding < g.filter[3];
  }
  // Copy would compile a reorder for each size of a colour image.
  return (padding > 0 || g.input[1] == 3) && padding < g.filter[3];
}

}  // namespace

void RunDirect(const OneDNNContext& dev_ctx, Convolution conv, int64_t batch,
               const DenseTensor& filter) {
  const DenseTensor packed = PackedDirect(dev_ctx, filter);
  conv.packed_filter = Data(packed);
  RunPacked(conv, batch);
}

void RunPacked(const Convolution& conv, int64_t batch) {
  const ConvLoops& loops = LoopsFor(conv.result_channels);
  const int64_t taps = conv.filter_height * conv.filter_width;
  const int64_t pixels = batch * conv.result_height * conv.result_width;
  const int64_t panels = CeilDiv(conv.result_channels, loops.panel_width);
  const int64_t panel_cost = taps * conv.channels * 2;
  // Threads split whichever is larger, so that each reads only its share of it.
  if (pixels < conv.result_channels && panels >= NumThreads()) {
    ParallelFor(panels, pixels * panel_cost, [&](int64_t begin, int64_t end) {
      loops.run_direct(conv, {0, pixels}, {begin, end});
    });
    return;
  }
  // The image is read once for each chunk of the filter, so a block of it has to stay in the cache.
  constexpr int64_t kGroupsPerBlock = 64, kWorthSharing = 1 << 15;
  const int64_t groups = CeilDiv(pixels, kRows), cost = pixels * panels * panel_cost;
  const int64_t workers = cost < kWorthSharing ? 1 : WorkersFor(groups);
  const int64_t blocks = CeilDiv(groups, kGroupsPerBlock * workers) * workers;
  ForEachJob(blocks, cost, [&](int64_t block, int64_t) {
    loops.run_direct(conv, Part(pixels, kRows, blocks, block), {0, panels});
  });
}

bool FitsDirect(const ConvGeometry& g) {
  if (BestIsa() == Isa::kBaseline || g.spatial_rank() != 2 || product(g.input) == 0) return false;
  if (std::ranges::min(g.pad_before) < 0 || std::ranges::min(g.pad_after) < 0) return false;
  if (!onednn::FitsWindowKernels({}, {g.strides, g.dilations, g.pad_before, g.pad_after})) {
    return false;
  }
  return IsDepthwise(g) || (g.groups == 1 && g.filter[2] * g.filter[3] <= kMaxTaps);
}

DenseTensor ConvolveDirectly(const OneDNNContext& dev_ctx, const ConvGeometry& g,
                             const DenseTensor& input, const DenseTensor& filter,
                             const Epilogue& epilogue) {
  if (onednn::ResultTerms(g) > onednn::kLongestSum) {
    return onednn::ResultInHalves(dev_ctx, g, input, filter, epilogue, [&](const auto&... half) {
      return ConvolveDirectly(dev_ctx, half..., {});
    });
  }
  Convolution conv = ShapesOf(g);
  DenseTensor image = WritesPadding(g, input) ? WithPadding(dev_ctx, g, input, conv)
                                              : InOrder(dev_ctx, input, ChannelsLastOrder(4));
  const ConvMemory memory(dev_ctx, g, std::move(image), epilogue, conv);
  NoteAlgorithm(dev_ctx, g.groups > 1 ? "depthwise" : "direct", g);
  (g.groups > 1 ? RunDepthwise : RunDirect)(dev_ctx, conv, g.input[0], filter);
  return memory.result;
}

}  // namespace phi::simd
