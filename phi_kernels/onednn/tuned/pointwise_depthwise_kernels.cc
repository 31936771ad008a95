// The pointwise convolution fills a ring of a few rows, from which the depthwise one reads while
// they are in the cache. The wide image between the two is never whole in memory.
#include "impl/kernels/pointwise_depthwise_kernels.h"

#include <bit>

#include "onednn/tuned/conv_setup.h"
#include "onednn/tuned/priority.h"

namespace phi::simd {
namespace {

// A part of the second-level cache.
constexpr int64_t kRingElements = 1 << 16;

// The `rows` of the result count over the batch, as do those of the images.
void ThroughRing(Convolution first, Convolution second, Range rows, float* ring) {
  const ConvLoops& loops = LoopsFor(second.channels);
  const int64_t panels = CeilDiv(second.channels, loops.panel_width),
                ring_rows = second.row_mask + 1;
  const int64_t band = (ring_rows - second.filter_height) / second.stride_y + 1;
  const float* const image = first.image;
  second.image = ring;
  for (int64_t row = rows.begin, made = 0; row < rows.end;) {
    const int64_t y = row % second.result_height, top = row / second.result_height * second.height;
    const int64_t count = std::min({band, rows.end - row, second.result_height - y});
    const auto image_row = [&](int64_t result_row, int64_t tap) {
      return top + std::clamp<int64_t>(result_row * second.stride_y - second.pad_top + tap, 0,
                                       second.height);
    };
    const int64_t needed = image_row(y + count - 1, second.filter_height);
    for (made = std::max(made, image_row(y, 0)); made < needed; made += first.height) {
      const int64_t slot = made & second.row_mask;
      first.height = first.result_height = std::min(needed - made, ring_rows - slot);
      first.image = image + made * first.width * first.channels;
      first.result = ring + slot * second.width * second.channels;
      loops.run_direct(first, {0, first.height * first.width}, {0, panels});
    }
    loops.run_depthwise(second, {row, row + count});
    row += count;
  }
}

DenseTensor Together(const OneDNNContext& dev_ctx, const DenseTensor& input,
                     const ConvLayer& pointwise, const ConvLayer& depthwise) {
  const ConvGeometry& g = depthwise.g;
  const DenseTensor first_filter = PackedDirect(dev_ctx, pointwise.filter);
  const DenseTensor second_filter = PackedDepthwise(dev_ctx, depthwise.filter);
  // The loops have every activation that the operator takes, so these leave no rest.
  const LoopEpilogue first_end(dev_ctx, pointwise.epilogue),
      second_end(dev_ctx, depthwise.epilogue);
  Convolution first = ShapesOf(pointwise.g), second = ShapesOf(g);
  first.post_ops = first_end.post_ops, first.packed_filter = Data(first_filter);
  second.post_ops = second_end.post_ops, second.packed_filter = Data(second_filter);
  const DenseTensor image = InOrder(dev_ctx, input, ChannelsLastOrder(4));
  const DenseTensor result = dev_ctx.Empty({input.dtype(), g.output}, ChannelsLastOrder(4));
  first.image = Data(image);
  second.result = Data(result);

  const int64_t row_size = second.width * second.channels, rows = g.output[0] * g.output[2];
  const int64_t ring_rows = std::max(std::bit_ceil<uint64_t>(second.filter_height),
                                     std::bit_floor<uint64_t>(kRingElements / row_size));
  second.row_mask = ring_rows - 1;
  const int64_t workers = std::min<int64_t>(NumThreads(), rows);
  const DenseTensor rings = dev_ctx.Empty({DataType::FLOAT32, {workers, ring_rows, row_size}});
  const auto some = [&](int64_t begin, int64_t end) {
    ThroughRing(first, second, {rows * begin / workers, rows * end / workers},
                Data(rings) + begin * ring_rows * row_size);
  };
  ParallelFor(workers, result.numel() / workers, std::cref(some));
  return result;
}

template <typename T, typename Context>
constexpr auto& kKernel = PointwiseDepthwiseKernel<T, Context, Together>;

std::string WhyNot(const Call& call) {
  if (BestIsa() == Isa::kBaseline) return kNeedsAvx2;
  const auto args = ops::pointwise_depthwise_conv2d::Unbox(call);
  const auto [first, second] = ResolvePointwiseDepthwise(
      args.input.dims(), args.pointwise_filter.dims(), args.filter.dims(), args.strides,
      args.paddings, args.padding_algorithm, args.data_format);
  const bool is_ours = FitsDirect(first) && FitsDirect(second);
  return is_ours ? "" : "left to oneDNN";
}

}  // namespace
}  // namespace phi::simd

PD_REGISTER_KERNEL(pointwise_depthwise_conv2d, OneDNN, ONEDNN, phi::simd::kKernel, float) {
  phi::simd::Prefer(kernel, phi::simd::WhyNot);
}
