#include "simd/run_scheme.h"

#include <atomic>
#include <cstring>
#include <numeric>

#include "onednn/backend.h"
#include "onednn/packing.h"
#include "simd/conv_setup.h"

namespace phi::simd {
namespace {

// A scheme, with the two channels-last images that it works on.
class Bound {
 public:
  Bound(const OneDNNContext& dev_ctx, Method method, Unknown unknown, const ConvGeometry& given,
        const DenseTensor& source, const DenseTensor& target)
      : zeros_(Full(dev_ctx, {source.dtype(), {std::max(given.filter[0], given.filter[1])}}, 0)) {
    const ConvGeometry g = Flattened(given);
    const StateKey key(method, unknown, g.input.Slice(1, 4), g.filter, g.strides, g.dilations,
                       g.pad_before, g.pad_after);
    scheme = dev_ctx.State(key, [&] { return MakeScheme(method, unknown, g); });
    const auto [down, across] = scheme->axes;
    const DDim& from = unknown == Unknown::kInputGrad ? g.output : g.input;
    const DDim& to = unknown == Unknown::kInputGrad ? g.input : g.output;
    call = {
        .products = scheme->products.data(),
        .product_count = std::ssize(scheme->products),
        .source = {Data(source), from[2], from[3], from[1], down.source_step, across.source_step},
        .target = {Data(target), to[2], to[3], to[1], down.target_step, across.target_step},
        .source_run = from[1] / scheme->runs,
        .target_run = to[1] / scheme->runs,
        .tiles = from[0] * down.tiles * across.tiles,
        .tiles_down = down.tiles,
        .tiles_across = across.tiles,
        .zeros = Data(zeros_),
    };
  }

  // Runs job(index, scratch) for each index below `count`. False if one of them was.
  template <typename Job>
  bool RunJobs(const OneDNNContext& dev_ctx, int64_t count, Job&& job) const {
    const int64_t workers = WorkersFor(count);
    const int64_t size = PHI_SIMD_LOOPS(kSchemeLoops).scratch_size;
    const DenseTensor scratch = dev_ctx.Empty({DataType::FLOAT32, {workers, size}});
    const int64_t cost = call.tiles * call.product_count * call.source_run * call.target_run / 16;
    std::atomic<bool> is_finite = true;
    ForEachJob(count, cost, [&](int64_t index, int64_t worker) {
      if (!job(index, Data(scratch) + worker * size)) is_finite = false;
    });
    return is_finite;
  }

  std::shared_ptr<const Scheme> scheme;
  SchemeCall call;

 private:
  DenseTensor zeros_;
};

// Tells `explain` what was done.
void Note(const OneDNNContext& dev_ctx, Method method, Unknown unknown, bool is_finite) {
  Trace* trace = dev_ctx.trace();
  if (!trace) return;
  const char* what = unknown == Unknown::kResult      ? "the result"
                     : unknown == Unknown::kInputGrad ? "the input's gradient"
                                                      : "the filter's gradient";
  trace->notes.push_back(is_finite
                             ? StrCat(what, " by ", NameOf(method), ", with ", NameOf(BestIsa()))
                             : StrCat(what, " directly, since a value was not finite or was huge"));
}

// `filter` is [row, column, source channel, target channel].
DenseTensor PackedMatrices(const OneDNNContext& dev_ctx, const Bound& bound,
                           const DenseTensor& filter) {
  const SchemeLoops& loops = PHI_SIMD_LOOPS(kSchemeLoops);
  const SchemeCall& call = bound.call;
  constexpr int64_t kSquare = SchemeLoops::kSquare;
  const DDim &dims = filter.dims(), order = DDim::Axes(4);
  const bool transposes = dims[0] * dims[1] == 1 && filter.IsDenseIn({0, 1, 3, 2}) &&
                          call.source_run % kSquare == 0 && call.target_run % kSquare == 0;
  const DenseTensor taps =
      transposes || filter.IsDenseIn(order) ? filter : Copy(dev_ctx, filter, filter.dtype(), order);
  const Tiled image{Data(taps), dims[0] * dims[1], dims[2], dims[3], 1, 1};
  const int64_t width = CeilDiv(call.target_run, loops.panel_width) * loops.panel_width;
  const int64_t count = std::ssize(bound.scheme->matrices), size = call.source_run * width;
  const DenseTensor matrices = dev_ctx.Empty({filter.dtype(), {count, size}});
  ParallelFor(CeilDiv(call.source_run, kSquare), count * width * 4,
              [&](int64_t begin, int64_t end) {
                const Range rows{begin * kSquare, std::min(end * kSquare, call.source_run)};
                float* to = Data(matrices);
                for (const Sum& sum : bound.scheme->matrices) {
                  transposes ? loops.pack_transposed(call, image.data, sum, rows, to)
                             : loops.pack(call, image, sum, rows, to);
                  to += size;
                }
              });
  return matrices;
}

// Into how many shares the threads cut the tiles, each of at least `least`; they cut the channels
// for the rest.
int64_t TileShares(int64_t tiles, int64_t least, int64_t threads) {
  int64_t shares = std::clamp<int64_t>(tiles / least, 1, threads);
  while (threads % shares) --shares;
  return shares;
}

std::optional<DenseTensor> ImageByScheme(const OneDNNContext& dev_ctx, Method method,
                                         Unknown unknown, const ConvGeometry& g,
                                         const DenseTensor& source, const DenseTensor& filter,
                                         const Finish& finish) {
  const SchemeLoops& loops = PHI_SIMD_LOOPS(kSchemeLoops);
  const bool is_backward = unknown == Unknown::kInputGrad;
  const DDim order = ChannelsLastOrder(4);
  const DenseTensor image = InOrder(dev_ctx, source, order);
  const DenseTensor target =
      dev_ctx.Empty({source.dtype(), is_backward ? g.input : g.output}, order);
  Bound bound(dev_ctx, method, unknown, g, image, target);
  bound.call.finish = finish;
  const SchemeCall& call = bound.call;
  const DenseTensor view = filter.Permuted(is_backward ? DDim{2, 3, 0, 1} : DDim{2, 3, 1, 0});
  // The steps tell along which axes taps are paired.
  const StateKey key(method, unknown, view.dims(), view.strides(), g.strides, g.dilations,
                     g.pad_before, call.target.step_y, call.target.step_x);
  const DenseTensor matrices = onednn::KeptOrPacked(
      dev_ctx, filter, key, [&] { return PackedMatrices(dev_ctx, bound, view); });
  if (!bound.scheme->fills_target) {
    ParallelFor(target.numel(), 1, [&](int64_t begin, int64_t end) {
      std::memset(Data(target) + begin, 0, (end - begin) * sizeof(float));
    });
  }
  // Each share reads the whole filter, which takes as long as a few tiles do.
  const int64_t shares = TileShares(call.tiles, 8 * kRows, NumThreads());
  const int64_t parts =
      std::min(NumThreads() / shares, CeilDiv(call.target_run, loops.panel_width));
  const bool is_finite = bound.RunJobs(dev_ctx, shares * parts, [&](int64_t job, float* scratch) {
    return loops.multiply(call, Data(matrices), Part(call.tiles, kRows, shares, job % shares),
                          Part(call.target_run, loops.panel_width, parts, job / shares), scratch);
  });
  Note(dev_ctx, method, unknown, is_finite);
  return is_finite ? std::optional(target) : std::nullopt;
}

}  // namespace

std::optional<DenseTensor> ResultByScheme(const OneDNNContext& dev_ctx, Method method,
                                          const ConvGeometry& g, const DenseTensor& input,
                                          const DenseTensor& filter, const Epilogue& epilogue) {
  const LoopEpilogue fused(dev_ctx, epilogue);
  const auto result =
      ImageByScheme(dev_ctx, method, Unknown::kResult, g, input, filter, fused.finish);
  return result ? std::optional(ApplyEpilogue(dev_ctx, *result, fused.rest)) : std::nullopt;
}

std::optional<DenseTensor> InputGradByScheme(const OneDNNContext& dev_ctx, Method method,
                                             const ConvGeometry& g, const DenseTensor& filter,
                                             const DenseTensor& out_grad) {
  return ImageByScheme(dev_ctx, method, Unknown::kInputGrad, g, out_grad, filter, {});
}

std::optional<DenseTensor> FilterGradByScheme(const OneDNNContext& dev_ctx, Method method,
                                              const ConvGeometry& g, const DenseTensor& input,
                                              const DenseTensor& out_grad) {
  const SchemeLoops& loops = PHI_SIMD_LOOPS(kSchemeLoops);
  const DDim order = ChannelsLastOrder(4);
  const DenseTensor x = InOrder(dev_ctx, input, order), dy = InOrder(dev_ctx, out_grad, order);
  const Bound bound(dev_ctx, method, Unknown::kFilterGrad, g, x, dy);
  const SchemeCall& call = bound.call;

  // Threads take blocks of the filter if there are enough. A share of the tiles needs a filter of
  // its own, to be added at the end.
  const int64_t least_rows = CeilDiv(call.target_run, SchemeLoops::kMostChannels);
  const int64_t columns = CeilDiv(call.source_run, SchemeLoops::kMostChannels);
  const int64_t by_blocks = std::gcd<int64_t>(least_rows * columns, NumThreads());
  const int64_t shares = TileShares(call.tiles, 256, NumThreads() / by_blocks);
  const int64_t threads = NumThreads() / shares / std::gcd(columns, NumThreads() / shares);
  constexpr int64_t kRowUnit = 16;
  const int64_t rows =
      std::min(CeilDiv(least_rows, threads) * threads, CeilDiv(call.target_run, kRowUnit));
  const DDim dims{g.filter[2], g.filter[3], g.filter[0], g.filter[1]};
  const DenseTensor sums = dev_ctx.Empty({x.dtype(), dims});
  const int64_t size = sums.numel(), blocks = rows * columns;
  const DenseTensor others = dev_ctx.Empty({x.dtype(), {shares - 1, size}});
  const bool is_finite = bound.RunJobs(dev_ctx, shares * blocks, [&](int64_t job, float* scratch) {
    const int64_t share = job / blocks, block = job % blocks;
    return loops.sum_over_tiles(call, Part(call.tiles, 1, shares, share),
                                Part(call.source_run, loops.panel_width, columns, block % columns),
                                Part(call.target_run, kRowUnit, rows, block / columns),
                                share == 0 ? Data(sums) : Data(others) + (share - 1) * size,
                                scratch);
  });
  Note(dev_ctx, method, Unknown::kFilterGrad, is_finite);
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
