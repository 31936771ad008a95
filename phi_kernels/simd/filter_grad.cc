#include "simd/filter_grad.h"

#include <atomic>
#include <bit>

#include "onednn/backend.h"
#include "phi/ops/extras.h"
#include "simd/conv_setup.h"
#include "simd/filter_grad_loops.h"
#include "simd/run_scheme.h"
#include "simd/scheme_choice.h"

namespace phi::simd {
namespace {

constexpr int kTile = FilterGradLoops::kTile, kPoints = FilterGradLoops::kPoints,
              kTaps = FilterGradLoops::kTaps;
// The tiles that are transformed at once. A panel of them stays in the second-level cache.
constexpr int64_t kMostTiles = 64;

int64_t TileCount(const ConvGeometry& g) {
  return g.output[0] * CeilDiv(g.output[2], kTile) * CeilDiv(g.output[3], kTile);
}

bool UsesWinograd(const Extras& extras, const ConvGeometry& g) {
  if (!Supports(Algorithm::kWinograd4, g) || product(g.output) == 0) return false;
  const std::string& name = extras.Get(extra::conv_algorithm);
  if (name != "auto") return name == kAlgorithmNames[static_cast<int>(Algorithm::kWinograd4)];
  const int64_t width = PHI_SIMD_LOOPS(kFilterGradLoops).panel_width;
  if (g.input[1] < width || g.output[1] < width) return false;
  // In multiplications for each pair of channels; the way back to taps costs as much as 8 tiles.
  const int64_t pixels = g.output[0] * g.output[2] * g.output[3];
  return 3 * kPoints * (TileCount(g) + 8) < 2 * kTaps * pixels;
}

// Copies one block of taps into the row-major filter. False if a value is not finite.
bool Unpack(const float* taps, int64_t width, int64_t outputs, int64_t inputs, int64_t row_size,
            float* filter) {
  constexpr uint32_t kExponent = 0x7f800000;
  uint32_t is_bad = 0;
  for (int64_t output = 0; output < outputs; ++output, taps += kTaps * width, filter += row_size) {
    for (int64_t i = 0; i < kTaps * width; ++i) {
      is_bad |= (std::bit_cast<uint32_t>(taps[i]) & kExponent) == kExponent;
    }
    for (int64_t input = 0; input < inputs; ++input) {
      for (int tap = 0; tap < kTaps; ++tap) filter[input * kTaps + tap] = taps[tap * width + input];
    }
  }
  return !is_bad;
}

// Nothing if a sum was not finite, which the transforms would spread to taps that it misses.
std::optional<DenseTensor> ByWinograd(const OneDNNContext& dev_ctx, const ConvGeometry& g,
                                      const DenseTensor& input, const DenseTensor& out_grad) {
  const FilterGradLoops& loops = PHI_SIMD_LOOPS(kFilterGradLoops);
  const int64_t width = loops.panel_width, inputs = g.input[1], outputs = g.output[1];
  const int64_t input_panels = CeilDiv(inputs, width), output_panels = CeilDiv(outputs, width);
  const int64_t down = CeilDiv(g.output[2], kTile), across = CeilDiv(g.output[3], kTile);
  const TiledImage x{input.data<float>(), g.input[2],     g.input[3], inputs, down, across,
                     g.pad_before[0],     g.pad_before[1]};
  const TiledImage dy{
      out_grad.data<float>(), g.output[2], g.output[3], outputs, down, across, 0, 0};

  const int64_t tiles = TileCount(g), rounds = CeilDiv(tiles, kMostTiles);
  // Odd, so that the points do not compete for the same cache sets.
  const int64_t capacity = CeilDiv(tiles, rounds) | 1, panel_size = kPoints * capacity * width;
  const int64_t blocks = input_panels * output_panels, block_size = kTaps * width * width;
  DenseTensor values = dev_ctx.Empty({input.dtype(), {input_panels + output_panels, panel_size}});
  // With one round, a block is finished at once, and each thread needs room for only one.
  const int64_t workers = std::min<int64_t>(NumThreads(), blocks);
  DenseTensor sums = dev_ctx.Empty({input.dtype(), {rounds > 1 ? blocks : workers, block_size}});
  DenseTensor result = dev_ctx.Empty({input.dtype(), g.filter});
  float *const x_values = values.data<float>(), *const all_taps = sums.data<float>();
  float *const dy_values = x_values + input_panels * panel_size, *const filter =
                                                                     result.data<float>();

  std::atomic<bool> is_finite = true;
  for (int64_t round = 0; round < rounds; ++round) {
    const int64_t first = tiles * round / rounds, count = tiles * (round + 1) / rounds - first;
    ParallelFor(count, kPoints * (inputs + outputs), [&](int64_t begin, int64_t end) {
      loops.transform_input(x, {first + begin, first + end}, first, {x_values, capacity});
      loops.transform_out_grad(dy, {first + begin, first + end}, first, {dy_values, capacity});
    });
    ParallelFor(workers, count * inputs * outputs / workers, [&](int64_t begin, int64_t end) {
      for (int64_t block = blocks * begin / workers; block < blocks * end / workers; ++block) {
        const int64_t row = block / input_panels, column = block % input_panels;
        float* taps = all_taps + (rounds > 1 ? block : begin) * block_size;
        loops.multiply({x_values + column * panel_size, capacity},
                       {dy_values + row * panel_size, capacity}, count, round > 0, taps);
        if (round + 1 == rounds && !Unpack(taps, width, std::min(width, outputs - row * width),
                                           std::min(width, inputs - column * width), inputs * kTaps,
                                           filter + (row * inputs + column) * width * kTaps)) {
          is_finite = false;
        }
      }
    });
  }
  return is_finite ? std::optional(result) : std::nullopt;
}

}  // namespace

DenseTensor FilterGrad(const OneDNNContext& dev_ctx, const ConvGeometry& g,
                       const DenseTensor& input, const DenseTensor& out_grad) {
  if (!UsesWinograd(dev_ctx.extras(), g)) {
    const auto method = ChooseMethod(dev_ctx.extras(), Unknown::kFilterGrad, g);
    const auto result =
        method ? FilterGradByScheme(dev_ctx, *method, g, input, out_grad) : std::nullopt;
    return result ? *result : ConvFilterGrad(dev_ctx, g, input, out_grad);
  }
  const DDim order = ChannelsLastOrder(4);
  const DenseTensor x = InOrder(dev_ctx, input, order), dy = InOrder(dev_ctx, out_grad, order);
  const auto result = ByWinograd(dev_ctx, g, x, dy);
  if (Trace* trace = dev_ctx.trace()) {
    trace->notes.push_back(result ? "the filter's gradient by winograd4"
                                  : "the filter's gradient directly, since a value was not finite");
  }
  return result ? *result : ConvFilterGrad(dev_ctx, g, x, dy);
}

}  // namespace phi::simd
