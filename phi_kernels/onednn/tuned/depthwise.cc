// The depthwise convolution on all threads. It has no sum over channels, so its vectors run along
// them.
#include "onednn/tuned/conv_setup.h"

namespace phi::simd {
namespace {

// The convolution that gives some `columns` of a result of one row, from an image of one row.
Convolution PartOfRow(Convolution conv, Range columns) {
  const int64_t left = columns.begin * conv.stride_x - conv.pad_left;
  const int64_t skipped = std::clamp<int64_t>(left, 0, conv.width);
  conv.image += skipped * conv.channels, conv.width -= skipped, conv.pad_left = skipped - left;
  conv.result += columns.begin * conv.channels, conv.result_width = columns.end - columns.begin;
  if (conv.post_ops.residual) conv.post_ops.residual += columns.begin * conv.channels;
  return conv;
}

}  // namespace

void RunDepthwise(const OneDNNContext& dev_ctx, Convolution conv, int64_t batch,
                  const DenseTensor& filter) {
  const DenseTensor packed = PackedDepthwise(dev_ctx, filter);
  conv.packed_filter = Data(packed);
  const auto run = LoopsFor(conv.channels).run_depthwise;
  const int64_t rows = batch * conv.result_height;
  if (rows == 1 && conv.height == 1) {
    ParallelFor(conv.result_width, filter.numel() / 4, [&conv, run](int64_t begin, int64_t end) {
      run(PartOfRow(conv, {begin, end}), {0, 1});
    });
  } else {
    ParallelFor(rows, conv.result_width * filter.numel() / 4,
                [&conv, run](int64_t begin, int64_t end) { run(conv, {begin, end}); });
  }
}

}  // namespace phi::simd
