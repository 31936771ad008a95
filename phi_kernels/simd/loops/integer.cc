// Convolutions and matrix products of uint8 inputs and int8 weights, with exact int32 sums.
//
// As in product.h, a block of the result stays in registers for the whole sum. Each step loads four
// weights for every channel of a panel, and broadcasts four input bytes of every row. Zero points
// stay out of that loop, since
//
//   sum (x - zx) (w - zw)  =  sum x w  -  zx sum (w - zw)  -  zw sum x.
//
// The second term depends on the channel alone, and is where the sums start. The third is mostly
// absent. Any of them may wrap around, as long as the whole fits.
#include "simd/loops/integer_packing.h"

namespace phi::simd {
namespace {

// The panels that are used together should stay in the first-level cache.
constexpr int64_t kChunkBytes = 1 << 15;
// Every chunk reads the windows again, so those of a block of pixels should stay in the second.
constexpr int64_t kBlockPixels = 384;

// Without VNNI, the products need registers too.
constexpr int RowsOf(Dot dot) { return dot == Dot::kVnni ? kTileRows : 4; }

// The first bytes of the windows of `pixels`.
void PointAt(const Windows& w, Range pixels, const uint8_t** rows) {
  int64_t index[4], rest = pixels.begin;
  for (int axis = 3; axis > 0; rest /= w.sizes[--axis]) index[axis] = rest % w.sizes[axis - 1];
  index[0] = rest;
  for (int64_t left = pixels.end - pixels.begin; left > 0;) {
    int64_t at = 0;
    for (int axis = 0; axis < 4; ++axis) at += index[axis] * w.steps[axis];
    const int64_t count = Min(left, w.sizes[2] - index[3]);
    for (int64_t i = 0; i < count; ++i) *rows++ = w.image + at + i * w.steps[3];
    left -= count;
    index[3] += count;
    for (int axis = 3; axis > 0 && index[axis] == w.sizes[axis - 1]; --axis) {
      index[axis] = 0;
      ++index[axis - 1];
    }
  }
}

uint32_t SumOfWindow(const Windows& w, const uint8_t* first) {
  uint32_t sum = 0;
  for (int64_t run = 0; run < w.runs; ++run) {
    const uint8_t* const bytes = first + w.offsets[run];
    for (int64_t i = 0; i < w.run_size; ++i) sum += bytes[i];
  }
  return sum;
}

PHI_INLINE Integers Broadcast(const uint8_t* quad) { return SplatInteger(LoadAs<int32_t>(quad)); }

// What one block of the result is made of.
struct Factors {
  const Windows& windows;
  const uint8_t* const* rows;
  const int8_t* weights;
  const int32_t* starts;
  int64_t run_bytes;
  // Weights are used too few times to wait for them, so each step asks for a bit of the next ones.
  uintptr_t ahead;
  int64_t ahead_step;
};

// kQuads is 2 where pairs are joined.
template <Dot kDot, int kQuads, int kHeight, int kWidth>
void Multiply(Factors& factors, Tile& tile) {
  Integers sums[kHeight][kWidth];
  const uint8_t* rows[kHeight];
  PHI_UNROLL for (int i = 0; i < kHeight; ++i) {
    rows[i] = factors.rows[i];
    PHI_UNROLL for (int j = 0; j < kWidth; ++j) {
      sums[i][j] = LoadAs<Integers>(factors.starts + j * kLanes);
    }
  }
  const int8_t* panel = factors.weights;
  uintptr_t ahead = factors.ahead;
  const int64_t ahead_step = factors.ahead_step * kQuads;
  const int64_t *offset = factors.windows.offsets, *const last = offset + factors.windows.runs;
  do {
    int64_t at = *offset;
    const int64_t end = at + factors.run_bytes;
    do {
      __builtin_prefetch(reinterpret_cast<const void*>(ahead), 0, 2);
      // A wide panel takes several cache lines a step.
      if (kWidth * kQuads * kVectorBytes > 64) {
        __builtin_prefetch(reinterpret_cast<const void*>(ahead + (ahead_step >> 1)), 0, 2);
      }
      Integers weights[kQuads][kWidth];
      PHI_UNROLL for (int j = 0; j < kQuads * kWidth; ++j, panel += kVectorBytes) {
        weights[j / kWidth][j % kWidth] = LoadAs<Integers>(panel);
      }
      PHI_UNROLL for (int i = 0; i < kHeight; ++i) {
        const Integers x = Broadcast(rows[i] + at), next = Broadcast(rows[i] + at + 4 * kQuads - 4);
        PHI_UNROLL for (int j = 0; j < kWidth; ++j) {
          if constexpr (kQuads == 1) {
            AddDot<kDot>(sums[i][j], x, weights[0][j]);
          } else {
            AddPairs(sums[i][j],
                     MultiplyBytes(x, weights[0][j]) + MultiplyBytes(next, weights[1][j]));
          }
        }
      }
      ahead += ahead_step;
      Advance(at, 4 * kQuads);
    } while (at < end);
  } while (++offset < last);
  factors.ahead = ahead;
  PHI_UNROLL for (int i = 0; i < kHeight; ++i) {
    PHI_UNROLL for (int j = 0; j < kWidth; ++j) tile.sums[i][j] = sums[i][j];
  }
}

using Block = void (*)(Factors&, Tile&);

template <Dot kDot, int kQuads>
Block BlockOf(int64_t height, int64_t width) {
  static constexpr auto kBlocks = [] {
    struct {
      Block at[kTileRows][kTileVectors] = {};
    } blocks;
    const auto fill = [&]<int kIndex>(auto& self) constexpr -> void {
      constexpr int kRow = kIndex / kTileVectors, kVector = kIndex % kTileVectors;
      blocks.at[kRow][kVector] = Multiply<kDot, kQuads, kRow + 1, kVector + 1>;
      if constexpr (kIndex > 0) self.template operator()<kIndex - 1>(self);
    };
    fill.template operator()<RowsOf(kDot) * kTileVectors - 1>(fill);
    return blocks;
  }();
  return kBlocks.at[height - 1][width - 1];
}

void AddRests(const IntegerProduct& p, const Panel& panel, const uint8_t* const* given,
              Tile& tile) {
  constexpr int kHeight = RowsOf(Dot::kPairs);
  // A short block repeats its last row.
  const uint8_t* rows[kHeight];
  PHI_UNROLL for (int i = 0; i < kHeight; ++i) rows[i] = given[Min(i, tile.rows - 1)];
  for (int j = 0; j < kTileVectors; ++j) {
    if (panel.rests[j] == panel.rests[j + 1]) continue;
    Integers sums[kHeight] = {};
    for (int64_t rest = panel.rests[j]; rest < panel.rests[j + 1]; ++rest) {
      const int64_t at =
          p.windows.offsets[p.packed.rests[rest].run] + p.packed.rests[rest].position;
      const Integers weights = LoadAs<Integers>(p.packed.rest_weights + rest * kVectorBytes);
      PHI_UNROLL for (int i = 0; i < kHeight; ++i) {
        AddDot<Dot::kPairs>(sums[i], Broadcast(rows[i] + at), weights);
      }
    }
    PHI_UNROLL for (int i = 0; i < kHeight; ++i) {
      if (i < tile.rows) AddTo(tile.sums[i][j], sums[i]);
    }
  }
}

void SubtractZeros(const int32_t* zeros, const uint32_t* window_sums, Tile& tile) {
  for (int64_t j = 0; j * kLanes < tile.count; ++j) {
    const Bits each = LoadAs<Bits>(zeros + j * kLanes);
    for (int64_t i = 0; i < tile.rows; ++i) {
      tile.sums[i][j] = Integers(Bits(tile.sums[i][j]) - each * window_sums[i]);
    }
  }
}

// Asks for the memory that Finish will need.
PHI_INLINE void FetchResults(const Finishing& f, const Tile& tile) {
  const int64_t size = f.kind == Finishing::kBytes ? 1 : 4;
  const auto fetch = [&](const void* array, int64_t offset) {
    __builtin_prefetch(reinterpret_cast<const void*>(reinterpret_cast<uintptr_t>(array) + offset));
  };
  for (int64_t i = 0, at = tile.offset; i < tile.rows; ++i, at += f.channels) {
    for (int64_t line = 0; line < kTileWidth * size; line += 64) fetch(f.result, at * size + line);
    if (f.residual) fetch(f.residual, at);
  }
}

template <Dot kDot>
void RunBlock(const IntegerProduct& p, Range pixels, Range panels) {
  const Windows& w = p.windows;
  const Finishing& f = *p.finishing;
  const int64_t count = pixels.end - pixels.begin;
  const uint8_t* rows[kBlockPixels];
  uint32_t window_sums[kBlockPixels];
  PointAt(w, pixels, rows);
  for (int64_t i = 0; p.weight_zeros && i < count; ++i) window_sums[i] = SumOfWindow(w, rows[i]);

  const PanelShape<kDot> shape(w.runs, w.run_size, p.channels, 0);
  const int64_t panel_size = shape.quads * 4 * kTileWidth, chunk = Max(1, kChunkBytes / panel_size);
  const int64_t groups = (count + RowsOf(kDot) - 1) / RowsOf(kDot);
  Factors factors{w,
                  rows,
                  nullptr,
                  nullptr,
                  shape.quads_per_run * 4,
                  0,
                  (4 * kTileWidth + groups - 1) / groups};
  Tile tile;
  for (int64_t first = panels.begin; first < panels.end; first += chunk) {
    const int64_t last = Min(first + chunk, panels.end);
    factors.ahead = reinterpret_cast<uintptr_t>(p.packed.weights) + last * panel_size;
    for (int64_t row = 0, left = groups; left > 0; row += tile.rows, --left) {
      // The last groups are of nearly one size, since a short one cannot keep the multipliers busy.
      tile.rows = left > 3 ? RowsOf(kDot) : (count - row + left - 1) / left;
      factors.rows = rows + row;
      for (int64_t panel = first; panel < last; ++panel) {
        const int64_t channel = panel * kTileWidth;
        tile.count = Min(kTileWidth, p.channels - channel);
        tile.channel = p.first_channel + channel;
        tile.offset = (pixels.begin + row) * f.channels + tile.channel;
        FetchResults(f, tile);
        factors.weights = p.packed.weights + panel * panel_size;
        factors.starts = p.starts + channel;
        const int64_t width = (tile.count + kLanes - 1) / kLanes;
        if constexpr (kDot == Dot::kPairs) {
          const Panel& header = p.packed.panels[panel];
          (header.joins_pairs ? BlockOf<kDot, 2> : BlockOf<kDot, 1>)(tile.rows, width)(factors,
                                                                                       tile);
          if (header.rests[0] < header.rests[kTileVectors]) AddRests(p, header, rows + row, tile);
        } else {
          BlockOf<kDot, 1>(tile.rows, width)(factors, tile);
        }
        if (p.weight_zeros) SubtractZeros(p.weight_zeros + channel, window_sums + row, tile);
        Finish(f, tile);
      }
    }
  }
}

template <Dot kDot>
void RunProduct(const IntegerProduct& product, Range pixels, Range panels) {
  for (int64_t first = pixels.begin; first < pixels.end; first += kBlockPixels) {
    RunBlock<kDot>(product, {first, Min(first + kBlockPixels, pixels.end)}, panels);
  }
}

// Here a lane holds one product, as there is no sum over channels.
void RunDepthwise(const IntegerProduct& p, const int32_t* weights, Range pixels) {
  const Windows& w = p.windows;
  Tile tile;
  for (int64_t pixel = pixels.begin; pixel < pixels.end; pixel += kTileRows) {
    tile.rows = Min(kTileRows, pixels.end - pixel);
    const uint8_t* rows[kTileRows];
    PointAt(w, {pixel, pixel + tile.rows}, rows);
    for (int64_t i = tile.rows; i < kTileRows; ++i) rows[i] = rows[0];
    for (tile.channel = 0; tile.channel < p.channels; tile.channel += kTileWidth) {
      tile.count = Min(kTileWidth, p.channels - tile.channel);
      tile.offset = pixel * p.channels + tile.channel;
      for (int64_t j = 0; j * kLanes < tile.count; ++j) {
        const int64_t channel = tile.channel + j * kLanes;
        Integers sums[kTileRows];
        PHI_UNROLL for (Integers& each : sums) each = LoadAs<Integers>(p.starts + channel);
        for (int64_t run = 0; run < w.runs; ++run) {
          const Shorts factors = LoadAs<Shorts>(weights + run * p.channels + channel);
          const int64_t at = w.offsets[run] + channel;
          PHI_UNROLL for (int i = 0; i < kTileRows; ++i) {
            AddTo(sums[i], MultiplyShorts(Shorts(LoadBytes(rows[i] + at, false)), factors));
          }
        }
        PHI_UNROLL for (int i = 0; i < kTileRows; ++i) tile.sums[i][j] = sums[i];
      }
      Finish(*p.finishing, tile);
    }
  }
}

void FinishGivenBytes(const Finishing& f, const uint8_t* x, bool is_signed, Range elements) {
  Tile tile;
  for (int64_t first = elements.begin; first < elements.end;) {
    const int64_t left = elements.end - first, width = Min(left, f.channels);
    tile.rows = Min(kTileRows, left / width);
    for (tile.channel = 0; tile.channel < width; tile.channel += kTileWidth) {
      tile.count = Min(kTileWidth, width - tile.channel);
      tile.offset = first + tile.channel;
      for (int64_t i = 0; i < tile.rows; ++i) {
        const uint8_t* const row = x + tile.offset + i * width;
        for (int64_t c = 0; c < tile.count; c += kLanes) {
          tile.sums[i][c / kLanes] = LoadBytesUpTo(row + c, is_signed, tile.count - c);
        }
      }
      Finish(f, tile);
    }
    first += tile.rows * width;
  }
}

template <Dot kDot>
constexpr IntegerProductLoops kProductLoops = {
    .name = kDot == Dot::kVnni ? "with VNNI" : "without VNNI",
    .panel_width = kTileWidth,
    .rows = RowsOf(kDot),
    .run_unit = RunUnit(kDot),
    .pack = PackPanel<kDot>,
    .set_apart = SetRestsApart,
    .run = RunProduct<kDot>,
};

}  // namespace

const IntegerLoops PHI_SIMD_ISA::kIntegerLoops = {
#if PHI_INTEGER_BITS
    .plain = &kProductLoops<Dot::kPairs>,
    .vnni = &kProductLoops<Dot::kVnni>,
#else
    .plain = &kProductLoops<Dot::kWide>,
    .vnni = nullptr,
#endif
    .run_depthwise = RunDepthwise,
    .finish_bytes = FinishGivenBytes,
    .affine = &kAffineLoops,
};

}  // namespace phi::simd
