#include "onednn/tuned/convolve.h"

#include <cstring>
#include <span>

#include "onednn/backend.h"
#include "onednn/long_sums.h"
#include "onednn/tuned/conv_setup.h"
#include "phi/core/strided.h"

namespace phi::simd {
namespace {

// Below this many input channels, a single filter position is too short a sum.
constexpr int64_t kFewChannels = 16;

bool IsDepthwise(const ConvGeometry& g) {
  return g.groups > 1 && g.groups == g.input[1] && g.groups == g.output[1];
}

int64_t TileCount(const ConvGeometry& g, int tile) {
  return g.output[0] * CeilDiv(g.output[2], tile) * CeilDiv(g.output[3], tile);
}

// A channels-last copy with the padding written out, so that `conv` has no border to treat apart.
DenseTensor WithPadding(const OneDNNContext& dev_ctx, const ConvGeometry& g,
                        const DenseTensor& input, Convolution& conv) {
  DDim dims = g.input;
  conv.height = dims[2] += g.pad_before[0] + g.pad_after[0];
  conv.width = dims[3] += g.pad_before[1] + g.pad_after[1];
  const DenseTensor padded = dev_ctx.Empty({input.dtype(), dims}, ChannelsLastOrder(4));
  const int64_t row_size = conv.width * conv.channels, margin = conv.pad_left * conv.channels;
  const DDim& strides = input.strides();
  if (strides[3] == 1) {
    const auto fill = [&](int64_t begin, int64_t end) {
      for (int64_t row = begin; row < end; ++row) {
        float* to = Data(padded) + row * row_size;
        std::memset(to, 0, row_size * sizeof(float));
        const int64_t y = row % conv.height - conv.pad_top;
        if (y < 0 || y >= g.input[2]) continue;
        BestLoops().conv->interleave(Data(input) + row / conv.height * strides[0] + y * strides[2],
                                     strides[1], conv.channels, g.input[3], to + margin);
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

void RunDepthwise(const OneDNNContext& dev_ctx, Convolution conv, int64_t batch,
                  const DenseTensor& filter) {
  const DenseTensor packed = PackedDepthwise(dev_ctx, filter);
  conv.packed_filter = Data(packed);
  ParallelFor(batch * conv.result_height, conv.result_width * filter.numel() / 4,
              [&conv](int64_t begin, int64_t end) {
                LoopsFor(conv.channels).run_depthwise(conv, {begin, end});
              });
}

void RunDirect(const OneDNNContext& dev_ctx, Convolution conv, int64_t batch,
               const DenseTensor& filter) {
  const ConvLoops& loops = LoopsFor(conv.result_channels);
  const int64_t taps = conv.filter_height * conv.filter_width;
  const DenseTensor packed = PackedDirect(dev_ctx, filter);
  conv.packed_filter = Data(packed);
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

// The direct algorithm on the tiles that are marked in `is_left`.
void RunDirectOnTiles(const OneDNNContext& dev_ctx, Convolution conv, const DenseTensor& filter,
                      int tile, std::span<const bool> is_left) {
  const ConvLoops& loops = LoopsFor(conv.result_channels);
  const DenseTensor packed = PackedDirect(dev_ctx, filter);
  conv.packed_filter = Data(packed);
  const int64_t height = conv.result_height, width = conv.result_width;
  const int64_t down = CeilDiv(height, tile), across = CeilDiv(width, tile);
  std::vector<Range> runs;  // Of pixels, each in one row.
  for (int64_t row = 0; row < std::ssize(is_left) / (down * across) * height; ++row) {
    const auto tiles =
        is_left.subspan((row / height * down + row % height / tile) * across, across);
    for (int64_t i = 0; i < across; ++i) {
      if (!tiles[i]) continue;
      if (i == 0 || !tiles[i - 1]) runs.push_back({row * width + i * tile, 0});
      runs.back().end = row * width + std::min(width, (i + 1) * tile);
    }
  }
  const Range panels{0, CeilDiv(conv.result_channels, loops.panel_width)};
  ForEachJob(std::ssize(runs), std::ssize(runs) * filter.numel(),
             [&](int64_t run, int64_t) { loops.run_direct(conv, runs[run], panels); });
}

void RunWinograd(const OneDNNContext& dev_ctx, Algorithm algorithm, const ConvGeometry& g,
                 Convolution conv, const DenseTensor& filter) {
  const ConvLoops& all = LoopsFor(conv.result_channels);
  const ConvLoops::Winograd& loops = algorithm == Algorithm::kWinograd4 ? all.f4 : all.f2;
  const int64_t tiles = TileCount(g, loops.tile);
  const DenseTensor packed = PackedWinograd(dev_ctx, filter, loops);
  Trace* const trace = dev_ctx.trace();
  if (packed.numel() == 0) {
    if (trace) trace->notes.push_back("done directly, so that sums of whole numbers are exact");
    return RunDirect(dev_ctx, conv, g.input[0], filter);
  }
  conv.packed_filter = Data(packed);

  // Each block of tiles streams the whole filter, so a large filter gets large blocks.
  const int64_t panels = CeilDiv(conv.result_channels, all.panel_width);
  const int64_t filter_size = conv.channels * conv.result_channels;
  const int64_t most_tiles = filter_size <= 64 * 64 ? 18 : filter_size <= 128 * 128 ? 30 : 66;
  const int64_t threads = NumThreads();
  int64_t blocks = CeilDiv(tiles, most_tiles);
  // With few blocks, threads share the panels instead, and each transforms the image itself.
  const int64_t shares = std::min(panels, blocks < threads ? threads / blocks : 1);
  if (blocks > threads)
    blocks = std::min(CeilDiv(blocks, threads) * threads, CeilDiv(tiles, kRows));
  const int64_t jobs = blocks * shares, workers = WorkersFor(jobs);
  const int64_t unit = blocks > 4 ? kRows : 1;
  const int64_t largest_block = CeilDiv(CeilDiv(tiles, unit), blocks) * unit;
  const int64_t scratch_size = loops.scratch_size(largest_block, conv.channels);
  const DenseTensor scratch = Floats(dev_ctx, workers * scratch_size);

  // Each share of the panels has its own marks.
  const DenseTensor marks = dev_ctx.Empty({DataType::BOOL, {shares, tiles}});
  bool* const is_left = static_cast<bool*>(marks.raw_data());
  std::fill_n(is_left, shares * tiles, false);
  const FilterView view = ViewOf(filter);
  ForEachJob(jobs, tiles * filter_size, [&](int64_t job, int64_t worker) {
    loops.run(conv, view, Part(tiles, unit, blocks, job / shares),
              Part(panels, 1, shares, job % shares), Data(scratch) + worker * scratch_size,
              is_left + job % shares * tiles);
  });
  for (int64_t i = tiles; i < shares * tiles; ++i) is_left[i % tiles] |= is_left[i];
  const int64_t left = std::count(is_left, is_left + tiles, true);
  if (left == 0) return;
  if (trace) {
    trace->notes.push_back(
        StrCat(left, " of ", tiles, " tiles done again directly, to keep their accuracy"));
  }
  if (left == tiles) return RunDirect(dev_ctx, conv, g.input[0], filter);
  RunDirectOnTiles(dev_ctx, conv, filter, loops.tile, {is_left, is_left + tiles});
}

}  // namespace

bool Supports(Algorithm algorithm, const ConvGeometry& g) {
  if (algorithm == Algorithm::kOneDNN) return true;
  if (BestIsa() == Isa::kBaseline || g.spatial_rank() != 2 || product(g.input) == 0) return false;
  if (std::ranges::min(g.pad_before) < 0 || std::ranges::min(g.pad_after) < 0) return false;
  if (!onednn::FitsWindowKernels({}, {g.strides, g.dilations, g.pad_before, g.pad_after})) {
    return false;
  }
  if (algorithm == Algorithm::kDirect) {
    return IsDepthwise(g) || (g.groups == 1 && g.filter[2] * g.filter[3] <= kMaxTaps);
  }
  const DDim ones{1, 1};
  return g.groups == 1 && g.filter[2] == 3 && g.filter[3] == 3 && g.strides == ones &&
         g.dilations == ones;
}

Algorithm DefaultAlgorithm(const ConvGeometry& g, bool keeps_filter) {
  if (Supports(Algorithm::kWinograd4, g) && g.input[1] >= kFewChannels &&
      g.output[1] >= kFewChannels) {
    // In multiplications for each pair of channels. Reading a packed weight from memory costs as
    // much as several, though they overlap; writing it first costs more.
    const auto cost = [&](int64_t points, int64_t uses) {
      return points * (std::max<int64_t>(uses, 12) + (keeps_filter ? 0 : 16));
    };
    const int64_t direct = cost(9, g.output[0] * g.output[2] * g.output[3]);
    const int64_t f2 = cost(16, TileCount(g, 2)), f4 = cost(36, TileCount(g, 4));
    if (5 * std::min(f2, f4) < 4 * direct) {
      return f4 < f2 ? Algorithm::kWinograd4 : Algorithm::kWinograd2;
    }
  }
  return Supports(Algorithm::kDirect, g) ? Algorithm::kDirect : Algorithm::kOneDNN;
}

DenseTensor Convolve(const OneDNNContext& dev_ctx, Algorithm algorithm, const ConvGeometry& g,
                     const DenseTensor& input, const DenseTensor& filter,
                     const Epilogue& epilogue) {
  if (algorithm == Algorithm::kOneDNN) return ConvForward(dev_ctx, g, input, filter, epilogue);
  if (onednn::ResultTerms(g) > onednn::kLongestSum) {
    return onednn::ResultInHalves(dev_ctx, g, input, filter, epilogue, [&](const auto&... half) {
      return Convolve(dev_ctx, algorithm, half..., {});
    });
  }
  Convolution conv = ShapesOf(g);
  const DDim order = ChannelsLastOrder(4);
  const int64_t padding = std::max(std::ranges::max(g.pad_before), std::ranges::max(g.pad_after));
  const bool writes_padding = algorithm == Algorithm::kDirect && g.groups == 1 &&
                              conv.channels < kFewChannels && padding > 0 &&
                              padding < conv.filter_width && !input.IsDenseIn(order);
  const DenseTensor image =
      writes_padding ? WithPadding(dev_ctx, g, input, conv) : InOrder(dev_ctx, input, order);
  const DenseTensor result = dev_ctx.Empty({input.dtype(), g.output}, order);
  const LoopEpilogue fused(dev_ctx, epilogue);
  conv.post_ops = fused.post_ops;
  DenseTensor many_zeros;
  static constinit float zeros[4096] = {};
  const bool has_many = conv.channels > std::ssize(zeros);
  if (has_many) many_zeros = Full(dev_ctx, {input.dtype(), {conv.channels}}, 0);
  conv.zeros = has_many ? Data(many_zeros) : zeros;
  conv.image = Data(image);
  conv.result = Data(result);

  Trace* trace = dev_ctx.trace();
  if (trace) {
    const std::string_view name =
        g.groups > 1 ? "depthwise" : kAlgorithmNames[static_cast<int>(algorithm)];
    trace->notes.push_back(
        StrCat("our ", name, " convolution, with ", NameOf(IsaFor(conv.result_channels))));
  }
  if (g.groups > 1) {
    RunDepthwise(dev_ctx, conv, g.input[0], filter);
  } else if (algorithm == Algorithm::kDirect) {
    RunDirect(dev_ctx, conv, g.input[0], filter);
  } else {
    RunWinograd(dev_ctx, algorithm, g, conv, filter);
  }
  return result;
}

DenseTensor MultiplyByConstant(const OneDNNContext& dev_ctx, const DenseTensor& a,
                               const DenseTensor& b, const Epilogue& epilogue) {
  const auto as_image = [](const DenseTensor& matrix) {
    return matrix.Permuted({1, 0}).Unsqueezed(0).Unsqueezed(3);
  };
  const int64_t rows = a.dims()[0], depth = b.dims()[0], columns = b.dims()[1];
  const DDim zeros{0, 0}, ones{1, 1};
  const ConvGeometry g{
      {},   {1, depth, rows, 1}, {1, columns, rows, 1}, {columns, depth, 1, 1}, ones, ones, zeros,
      zeros};
  Epilogue on_image = epilogue;
  DenseTensor residual;
  if (epilogue.residual) on_image.residual = &(residual = as_image(*epilogue.residual));
  const DenseTensor filter = b.Permuted({1, 0}).Unsqueezed(2).Unsqueezed(3);
  return Convolve(dev_ctx, Algorithm::kDirect, g, as_image(a), filter, on_image)
      .View({rows, columns}, {columns, 1});
}

}  // namespace phi::simd
