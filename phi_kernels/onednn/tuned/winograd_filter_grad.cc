// The gradient of a 3x3 filter by Winograd's algorithm (see winograd.cc), run backwards. The
// forward result is linear in the transformed filter, whose gradient at each of the 36 points is a
// sum over the tiles: the transformed input times the transformed gradient of the result. So
//
//   1. both images are transformed, a round of tiles at a time;
//   2. for each point, a matrix product over the tiles gives [output channels, channels];
//   3. the transpose of the filter's transform turns the 36 sums into 9 taps.
//
// An element that is small beside its tiles' values may have lost its digits. Such suspects are
// settled by filter_grad_guard.h, unless there are so many that the direct algorithm is the faster.
#include <atomic>
#include <span>

#include "onednn/tuned/conv_setup.h"
#include "onednn/tuned/filter_grad_guard.h"

namespace phi::simd {
namespace {

constexpr int kTile = FilterGradLoops::kTile, kPoints = FilterGradLoops::kPoints,
              kTaps = FilterGradLoops::kTaps, kPlanes = FilterGradLoops::kPlanes;
// The tiles that are transformed at once. A panel of them stays in the second-level cache.
constexpr int64_t kMaxTiles = 64;

// Copies one block of taps into the row-major filter.
void Unpack(const float* taps, int64_t width, int64_t outputs, int64_t inputs, int64_t row_size,
            float* filter) {
  for (int64_t output = 0; output < outputs;
       ++output, taps += kPlanes * width, filter += row_size) {
    for (int64_t input = 0; input < inputs; ++input) {
      for (int tap = 0; tap < kTaps; ++tap) filter[input * kTaps + tap] = taps[tap * width + input];
    }
  }
}

bool HasWholeNumbersOnly(const DenseTensor& dense) {
  return std::ranges::all_of(std::span(Data(dense), dense.numel()), IsWhole);
}

// Nothing if the guard gives up.
std::optional<DenseTensor> ByWinograd(const OneDNNContext& dev_ctx, const ConvGeometry& g,
                                      const DenseTensor& input, const DenseTensor& out_grad) {
  const FilterGradLoops& loops = *BestLoops().filter_grad;
  const int64_t width = loops.panel_width, inputs = g.input[1], outputs = g.output[1];
  const int64_t input_panels = CeilDiv(inputs, width), output_panels = CeilDiv(outputs, width);
  const int64_t down = CeilDiv(g.output[2], kTile), across = CeilDiv(g.output[3], kTile);
  const TiledImage x{input.data<float>(), g.input[2],     g.input[3], inputs, down, across,
                     g.pad_before[0],     g.pad_before[1]};
  const TiledImage dy{
      out_grad.data<float>(), g.output[2], g.output[3], outputs, down, across, 0, 0};

  const int64_t tiles = TileCount(g, kTile), rounds = CeilDiv(tiles, kMaxTiles);
  // Odd, so that the points do not compete for the same cache sets.
  const int64_t capacity = CeilDiv(tiles, rounds) | 1, panel_size = kPoints * capacity * width;
  const int64_t blocks = input_panels * output_panels, block_size = kPlanes * width * width;
  DenseTensor values = dev_ctx.Empty({input.dtype(), {input_panels + output_panels, panel_size}});
  // With one round, a block is finished at once, and each thread needs room for only one.
  const int64_t workers = std::min<int64_t>(NumThreads(), blocks);
  DenseTensor sums = dev_ctx.Empty({input.dtype(), {rounds > 1 ? blocks : workers, block_size}});
  DenseTensor result = dev_ctx.Empty({input.dtype(), g.filter});
  float *const x_values = values.data<float>(), *const all_taps = sums.data<float>();
  float *const dy_values = x_values + input_panels * panel_size, *const filter =
                                                                     result.data<float>();

  const int64_t readers = WorkersFor(capacity);
  ChannelMeter x_meter(x, readers), dy_meter(dy, readers);
  std::vector<float> x_norms, dy_norms;
  std::vector<std::vector<Suspect>> suspects(workers);
  std::atomic<bool> gave_up = false;
  for (int64_t round = 0; round < rounds; ++round) {
    const int64_t first = tiles * round / rounds, count = tiles * (round + 1) / rounds - first;
    const bool is_last = round + 1 == rounds;
    ParallelFor(readers, count * kPoints * (inputs + outputs) / readers,
                [&](int64_t begin, int64_t end) {
                  const Range own{first + count * begin / readers, first + count * end / readers};
                  x_meter.Measure(own, begin);
                  loops.transform_input(x, own, first, {x_values, capacity});
                  dy_meter.Measure(own, begin);
                  loops.transform_out_grad(dy, own, first, {dy_values, capacity});
                });
    if (is_last) x_norms = x_meter.Norms(), dy_norms = dy_meter.Norms();
    ParallelFor(workers, count * inputs * outputs / workers, [&](int64_t begin, int64_t end) {
      const int64_t first_block = blocks * begin / workers, most = kTaps * width * width;
      const auto found = std::make_unique_for_overwrite<Suspect[]>(is_last ? most : 0);
      std::vector<Suspect>& own = suspects[begin];
      for (int64_t block = first_block; block < blocks * end / workers; ++block) {
        const int64_t row = block / input_panels, column = block % input_panels;
        float* taps = all_taps + (rounds > 1 ? block : begin) * block_size;
        if (gave_up) return;
        loops.multiply({x_values + column * panel_size, capacity},
                       {dy_values + row * panel_size, capacity}, count, round > 0, taps);
        if (!is_last) continue;
        const Range down{row * width, std::min(outputs, (row + 1) * width)};
        const Range along{column * width, std::min(inputs, (column + 1) * width)};
        const int64_t more = loops.find_suspects(dy_norms.data(), x_norms.data(), down, along,
                                                 capacity, taps, found.get());
        own.insert(own.end(), found.get(), found.get() + std::max<int64_t>(more, 0));
        // In sums this short, so many are a sign of sparse images, where the direct algorithm wins.
        const bool has_many = rounds == 1 && 5 * std::ssize(own) > (block - first_block + 4) * most;
        if (more < 0 || has_many) gave_up = true;
        Unpack(taps, width, down.end - down.begin, along.end - along.begin, inputs * kTaps,
               filter + (down.begin * inputs + along.begin) * kTaps);
      }
    });
  }
  if (gave_up) return std::nullopt;
  for (const auto& more : std::span(suspects).subspan(1)) {
    suspects[0].insert(suspects[0].end(), more.begin(), more.end());
  }
  SettleSuspects(dev_ctx, x, dy, g.input[0], std::move(suspects[0]), filter);
  return result;
}

}  // namespace

std::optional<DenseTensor> FilterGradByWinograd(const OneDNNContext& dev_ctx, const ConvGeometry& g,
                                                const DenseTensor& input,
                                                const DenseTensor& out_grad) {
  const bool is_whole = HasWholeNumbersOnly(out_grad) && HasWholeNumbersOnly(input);
  const auto result = is_whole ? std::nullopt : ByWinograd(dev_ctx, g, input, out_grad);
  if (Trace* trace = dev_ctx.trace()) {
    trace->notes.push_back(
        result     ? "the filter's gradient by winograd4"
        : is_whole ? "the filter's gradient directly, so that sums of whole numbers are exact"
                   : "the filter's gradient again directly, to keep its accuracy");
  }
  return result;
}

}  // namespace phi::simd
