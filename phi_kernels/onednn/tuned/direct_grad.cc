// A convolution's gradients by the products of implicit_gemm.h, on all threads.
#include <atomic>
#include <cstring>
#include <numeric>

#include "onednn/backend.h"
#include "onednn/packing.h"
#include "onednn/tuned/conv_setup.h"
#include "onednn/tuned/implicit_gemm.h"

namespace phi::simd {
namespace {

// The products, with the two channels-last images that they work on.
class Bound {
 public:
  Bound(const OneDNNContext& dev_ctx, ConvPass pass, const ConvGeometry& given,
        const DenseTensor& source, const DenseTensor& target)
      : zeros_(Full(dev_ctx, {source.dtype(), {std::max(given.filter[0], given.filter[1])}}, 0)) {
    const ConvGeometry g = Flattened(given);
    gemm = ToImplicitGemm(pass, g);
    const auto [down, across] = gemm.axes;
    const DDim& from = pass == ConvPass::kInputGrad ? g.output : g.input;
    const DDim& to = pass == ConvPass::kInputGrad ? g.input : g.output;
    call = {
        .products = gemm.products.data(),
        .product_count = std::ssize(gemm.products),
        .source = {Data(source), from[2], from[3], from[1], down.source_step, across.source_step},
        .target = {Data(target), to[2], to[3], to[1], down.target_step, across.target_step},
        .tiles = from[0] * down.tiles * across.tiles,
        .tiles_down = down.tiles,
        .tiles_across = across.tiles,
        .zeros = Data(zeros_),
    };
  }

  // Runs job(index, worker) for each index below `count`. False if one of them was.
  template <typename Job>
  bool RunJobs(int64_t count, Job&& job) const {
    const int64_t cost =
        call.tiles * call.product_count * call.source.channels * call.target.channels / 16;
    std::atomic<bool> is_finite = true;
    ForEachJob(count, cost, [&](int64_t index, int64_t worker) {
      if (!job(index, worker)) is_finite = false;
    });
    return is_finite;
  }

  ImplicitGemm gemm;
  ConvGradArgs call;

 private:
  DenseTensor zeros_;
};

// Tells `explain` what was done.
void Note(const OneDNNContext& dev_ctx, const char* what, bool is_finite) {
  if (Trace* trace = dev_ctx.trace()) {
    trace->notes.push_back(
        is_finite ? StrCat(what, " by direct, with ", NameOf(BestIsa()))
                  : StrCat(what, " by oneDNN, since a value was not finite or was huge"));
  }
}

// `filter` is [row, column, source channel, target channel].
DenseTensor PackedMatrices(const OneDNNContext& dev_ctx, const ConvGradArgs& call,
                           const DenseTensor& filter) {
  const ConvGradLoops& loops = *BestLoops().conv_grad;
  const DDim order = DDim::Axes(4);
  const DenseTensor taps =
      filter.IsDenseIn(order) ? filter : Copy(dev_ctx, filter, filter.dtype(), order);
  const int64_t depth = call.source.channels, length = call.target.channels;
  const int64_t width = CeilDiv(length, loops.panel_width) * loops.panel_width;
  const DenseTensor matrices = dev_ctx.Empty({filter.dtype(), {call.product_count, depth * width}});
  ParallelFor(depth, call.product_count * width / 4, [&](int64_t begin, int64_t end) {
    for (int64_t tap = 0; tap < call.product_count; ++tap) {
      loops.pack(call, Data(taps) + tap * depth * length, {begin, end},
                 Data(matrices) + tap * depth * width);
    }
  });
  return matrices;
}

// Into how many shares the threads cut the tiles, each of at least `min_tiles`; they cut the
// channels for the rest.
int64_t TileShares(int64_t tiles, int64_t min_tiles, int64_t threads) {
  int64_t shares = std::clamp<int64_t>(tiles / min_tiles, 1, threads);
  while (threads % shares) --shares;
  return shares;
}

}  // namespace

std::optional<DenseTensor> InputGradDirectly(const OneDNNContext& dev_ctx, const ConvGeometry& g,
                                             const DenseTensor& filter,
                                             const DenseTensor& out_grad) {
  const ConvGradLoops& loops = *BestLoops().conv_grad;
  const DDim order = ChannelsLastOrder(4);
  const DenseTensor image = InOrder(dev_ctx, out_grad, order);
  const DenseTensor target = dev_ctx.Empty({out_grad.dtype(), g.input}, order);
  const Bound bound(dev_ctx, ConvPass::kInputGrad, g, image, target);
  const ConvGradArgs& call = bound.call;
  const DenseTensor view = filter.Permuted({2, 3, 0, 1});
  const DenseTensor matrices = onednn::KeptOrPacked(
      dev_ctx, filter, StateKey(ConvPass::kInputGrad, view.dims(), view.strides()),
      [&] { return PackedMatrices(dev_ctx, call, view); });
  if (!bound.gemm.fills_target) {
    ParallelFor(target.numel(), 1, [&](int64_t begin, int64_t end) {
      std::memset(Data(target) + begin, 0, (end - begin) * sizeof(float));
    });
  }
  // Each share reads the whole filter, which takes as long as a few tiles do.
  const int64_t shares = TileShares(call.tiles, 8 * kRows, NumThreads());
  const int64_t parts =
      std::min(NumThreads() / shares, CeilDiv(call.target.channels, loops.panel_width));
  const bool is_finite = bound.RunJobs(shares * parts, [&](int64_t job, int64_t) {
    return loops.multiply(call, Data(matrices), Part(call.tiles, kRows, shares, job % shares),
                          Part(call.target.channels, loops.panel_width, parts, job / shares));
  });
  Note(dev_ctx, "the input's gradient", is_finite);
  return is_finite ? std::optional(target) : std::nullopt;
}

std::optional<DenseTensor> FilterGradDirectly(const OneDNNContext& dev_ctx, const ConvGeometry& g,
                                              const DenseTensor& input,
                                              const DenseTensor& out_grad) {
  const ConvGradLoops& loops = *BestLoops().conv_grad;
  const DDim order = ChannelsLastOrder(4);
  const DenseTensor x = InOrder(dev_ctx, input, order), dy = InOrder(dev_ctx, out_grad, order);
  const Bound bound(dev_ctx, ConvPass::kFilterGrad, g, x, dy);
  const ConvGradArgs& call = bound.call;

  // Threads take blocks of the filter if there are enough. A share of the tiles needs a filter of
  // its own, to be added at the end.
  const int64_t min_rows = CeilDiv(call.target.channels, ConvGradLoops::kMaxChannels);
  const int64_t columns = CeilDiv(call.source.channels, ConvGradLoops::kMaxChannels);
  const int64_t by_blocks = std::gcd<int64_t>(min_rows * columns, NumThreads());
  const int64_t shares = TileShares(call.tiles, 256, NumThreads() / by_blocks);
  const int64_t threads = NumThreads() / shares / std::gcd(columns, NumThreads() / shares);
  constexpr int64_t kRowUnit = 16;
  const int64_t rows =
      std::min(CeilDiv(min_rows, threads) * threads, CeilDiv(call.target.channels, kRowUnit));
  const DDim dims{g.filter[2], g.filter[3], g.filter[0], g.filter[1]};
  const DenseTensor sums = dev_ctx.Empty({x.dtype(), dims});
  const int64_t size = sums.numel(), blocks = rows * columns;
  const DenseTensor others = dev_ctx.Empty({x.dtype(), {shares - 1, size}});
  const DenseTensor scratch = Floats(dev_ctx, WorkersFor(shares * blocks) * loops.scratch_size);
  const bool is_finite = bound.RunJobs(shares * blocks, [&](int64_t job, int64_t worker) {
    const int64_t share = job / blocks, block = job % blocks;
    return loops.sum_over_tiles(
        call, Part(call.tiles, 1, shares, share),
        Part(call.source.channels, loops.panel_width, columns, block % columns),
        Part(call.target.channels, kRowUnit, rows, block / columns),
        share == 0 ? Data(sums) : Data(others) + (share - 1) * size,
        Data(scratch) + worker * loops.scratch_size);
  });
  Note(dev_ctx, "the filter's gradient", is_finite);
  if (!is_finite) return std::nullopt;
  ParallelFor(shares > 1 ? size : 0, shares - 1, [&](int64_t begin, int64_t end) {
    float* const total = Data(sums);
    for (int64_t share = 0; share < shares - 1; ++share) {
      const float* const other = Data(others) + share * size;
      for (int64_t i = begin; i < end; ++i) total[i] += other[i];
    }
  });
  return RowMajor(dev_ctx, sums.Permuted({2, 3, 0, 1}));
}

}  // namespace phi::simd
