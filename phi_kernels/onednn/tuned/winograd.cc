// Winograd's F(m x m, 3x3), for m = 2 and 4. A convolution is a product of polynomials, and such a
// product can be had by evaluating both at a few points, multiplying the values, and interpolating.
// For a tile of m x m results that takes (m + 2)^2 multiplications where the direct algorithm takes
// 9 m^2: 36 instead of 144 for m = 4.
//
//   1. The filter is transformed to (m + 2)^2 matrices [channels, output channels]: once, or as it
//      is used if it is large and the tiles are few.
//   2. Each tile of (m + 2)^2 pixels, which overlaps its neighbours by 2, is transformed.
//   3. For each point, one matrix product sums over the channels, for a block of tiles.
//   4. The sums are transformed back into m x m results.
//
// The transforms are shared by all pairs of channels, so step 3 is most of the time. The price is a
// larger packed filter, and a rounding error that follows the largest value of the whole tile.
// simd/loops/winograd_guard.h finds where that matters, and those tiles are done again directly.
#include <span>

#include "onednn/long_sums.h"
#include "onednn/tuned/conv_setup.h"

namespace phi::simd {
namespace {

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

void RunWinograd(const OneDNNContext& dev_ctx, int tile, const ConvGeometry& g, Convolution conv,
                 const DenseTensor& filter) {
  const ConvLoops& all = LoopsFor(conv.result_channels);
  const WinogradLoops::Scheme& loops = tile == 2               ? all.winograd->f2
                                       : TransformsTapsLate(g) ? all.winograd->f4_from_taps
                                                               : all.winograd->f4;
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
  // CPUs with AVX-512 have the larger second-level caches.
  const int64_t middling = BestIsa() == Isa::kAvx512 ? 54 : 30;
  const int64_t max_tiles = filter_size <= 64 * 64 ? 18 : filter_size <= 128 * 128 ? middling : 66;
  const int64_t threads = NumThreads();
  int64_t blocks = CeilDiv(tiles, max_tiles);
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

bool FitsWinograd(const ConvGeometry& g) {
  const DDim ones{1, 1};
  return g.strides == ones && g.groups == 1 && g.filter[2] == 3 && g.filter[3] == 3 &&
         g.dilations == ones && FitsDirect(g);
}

bool TransformsTapsLate(const ConvGeometry& g) {
  // It adds a quarter to the multiplications, and pays while the points would come from memory
  // more slowly than they are used. Wide vectors use them twice as fast.
  const bool is_wide = BestIsa() == Isa::kAvx512;
  return g.input[1] % WinogradLoops::kChannelGroup == 0 && TileCount(g, 4) <= (is_wide ? 16 : 4) &&
         g.input[1] * g.output[1] >= (is_wide ? 256 * 256 : 512 * 512);
}

DenseTensor ConvolveByWinograd(const OneDNNContext& dev_ctx, int tile, const ConvGeometry& g,
                               const DenseTensor& input, const DenseTensor& filter,
                               const Epilogue& epilogue) {
  if (onednn::ResultTerms(g) > onednn::kLongestSum) {
    return onednn::ResultInHalves(dev_ctx, g, input, filter, epilogue, [&](const auto&... half) {
      return ConvolveByWinograd(dev_ctx, tile, half..., {});
    });
  }
  Convolution conv = ShapesOf(g);
  const ConvMemory memory(dev_ctx, g, InOrder(dev_ctx, input, ChannelsLastOrder(4)), epilogue,
                          conv);
  NoteAlgorithm(dev_ctx, tile == 4 ? "winograd4" : "winograd2", g);
  RunWinograd(dev_ctx, tile, g, conv, filter);
  return memory.result;
}

}  // namespace phi::simd
