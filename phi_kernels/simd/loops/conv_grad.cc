// A convolution's gradients, as one matrix product for each tap of the filter (implicit GEMM).
//
// A tap joins each pixel of one image to one pixel of the other, at a fixed offset within a tile.
// The input's gradient multiplies the joined pixels, [tiles, channels], by the tap's weights, and
// adds that to the target: Multiply. The filter's gradient sums over the tiles the outer product of
// the two joined pixels: SumOverTiles. Both use a micro-kernel like that of product.h, Block, and
// hide the wait for memory by copying or prefetching the next rows between its steps.
#include "simd/loops/product.h"

namespace phi::simd {
namespace {

constexpr int kLineSize = 16;  // In floats.
// The longest sum that is made in registers, and the most tiles that are taken at once.
constexpr int64_t kMaxDepth = 256, kMaxTiles = 16 * kLanes;
// An odd number of cache lines, so that rows do not compete for the same cache sets.
constexpr int64_t kRowSize = ConvGradLoops::kMaxChannels + 16;
static_assert(kMaxDepth <= ConvGradLoops::kMaxChannels);

PHI_INLINE int64_t CeilDiv(int64_t a, int64_t b) { return (a + b - 1) / b; }

// The size of the nearly equal parts of `count`, a multiple of `unit` like `most`.
PHI_INLINE int64_t EvenPart(int64_t count, int64_t most, int64_t unit = 1) {
  return CeilDiv(count, CeilDiv(count, most) * unit) * unit;
}

struct Corner {
  int64_t sample, y, x;
};

void FindCorners(const ConvGradArgs& call, int64_t first, int64_t count, Corner* corners) {
  const int64_t row = first / call.tiles_across;
  Corner at{row / call.tiles_down, row % call.tiles_down, first % call.tiles_across};
  for (int64_t i = 0; i < count; ++i) {
    corners[i] = at;
    if (++at.x < call.tiles_across) continue;
    at.x = 0;
    if (++at.y == call.tiles_down) at.y = 0, ++at.sample;
  }
}

// Null outside the image.
PHI_INLINE float* Locate(const Tiled& image, const Corner& at, Offset offset, int64_t channel) {
  const int64_t y = at.y * image.step_y + offset.row, x = at.x * image.step_x + offset.column;
  if (y < 0 || y >= image.height || x < 0 || x >= image.width) return nullptr;
  const int64_t pixel = (at.sample * image.height + y) * image.width + x;
  return image.data + pixel * image.channels + channel;
}

// Copies `length` channels into panels of kPanelWidth that lie `panel_step` apart. The last vector
// is filled up with zeros.
void CopyRow(const float* from, int64_t length, float* to, int64_t panel_step) {
  int64_t c = 0;
  for (; c + kPanelWidth <= length; c += kPanelWidth, to += panel_step) {
    PHI_UNROLL for (int j = 0; j < kPanelWidth; j += kLanes) Store(to + j, Load(from + c + j));
  }
  for (; c < length; c += kLanes, to += kLanes) {
    Store(to, c + kLanes <= length ? Load(from + c) : LoadSome(from + c, length - c));
  }
}

// The rows that the next product reads. Copying them waits for memory, so Block does it on the
// side, a vector in each step, while the multipliers are busy.
struct Backlog {
  struct Row {
    const float* from;
    float* to;
    int64_t vectors;
    // From this pixel to the one of a later row.
    int64_t ahead;

    PHI_INLINE void CopyVector() {
      Store(to, Load(from));
      from += kLanes, to += kLanes;
    }
  };

  // One pixel of each tile, to rows that lie kRowSize apart.
  void Put(const Tiled& image, Offset offset, const Corner* corners, int64_t tiles, Range channels,
           const float* zeros, float* to) {
    constexpr int64_t kRowsAhead = 6;
    const int64_t length = channels.end - channels.begin;
    for (int64_t i = 0; i < tiles; ++i, to += kRowSize) {
      const float* const found = Locate(image, corners[i], offset, channels.begin);
      const float* const from = found ? found : zeros;
      if (length % kLanes) {
        CopyRow(from, length, to, kPanelWidth);
      } else {
        *end++ = {from, to, length / kLanes, kRowsAhead * image.step_x * image.channels};
      }
    }
  }

  void ShareAmong(int64_t blocks) { share = CeilDiv(end - next, blocks); }

  // Copies what no block had the time for.
  void Clear() {
    for (; next < end; ++next) {
      for (Row row = *next; row.vectors > 0; --row.vectors) row.CopyVector();
    }
    next = end = rows;
  }

  Row rows[2 * kMaxTiles], *next = rows, *end = rows;
  int64_t share = 0;
};

// Memory that will be needed soon, and is asked for bit by bit while the multipliers are busy.
struct Stream {
  uintptr_t address;
  int64_t step;
};

// About the part of `image` that the tiles in `next` are the first to read, over `steps` of Block.
Stream Following(const ConvGradArgs& call, const Tiled& image, Range next, int64_t steps) {
  const int64_t sample_size = image.height * image.width * image.channels;
  const int64_t tiles = call.tiles_down * call.tiles_across;
  const int64_t first = next.begin + (call.tiles_down > 1 ? call.tiles_across : 0);
  const int64_t size = CeilDiv(sample_size, tiles);
  const int64_t offset = first / tiles * sample_size + first % tiles * size;
  return {reinterpret_cast<uintptr_t>(image.data) + offset * sizeof(float),
          Min(kLineSize * sizeof(float),
              CeilDiv((next.end - next.begin) * size * sizeof(float), steps))};
}

struct Work {
  // The left factor is either `rows`, or else its transpose, whose rows lie kRowSize apart.
  const float* rows[kRows];
  const float* panel;
  int64_t depth, width;
  // Where the rows of the product go, and whether they are added to what is there.
  float* outlets[kRows];
  bool adds;
  // They sum the squares of all products, to find any that is not finite.
  Vector alarms[kPanelVectors];
  // Of the source and of the target, which blocks serve in turn.
  Stream streams[2];
  int turn = 0;
  Backlog backlog;

  Work() {
    for (Vector& alarm : alarms) alarm = Splat(1);  // Not 0, since subnormal sums are slow.
  }

  bool IsFinite() const {
    for (const Vector alarm : alarms) {
      for (int lane = 0; lane < kLanes; ++lane) {
        if (alarm[lane] * 0 != 0) return false;
      }
    }
    return true;
  }
};

// For a width that ends inside a vector.
[[gnu::noinline]] void StoreNarrow(const Work& work, const float* sums, int height) {
  for (int i = 0; i < height; ++i) {
    for (int64_t c = 0; c < work.width; c += kLanes) {
      float* to = work.outlets[i] + c;
      const int64_t count = work.width - c;
      Vector value = Load(sums + i * kPanelWidth + c);
      if (work.adds) value += count < kLanes ? LoadSome(to, count) : Load(to);
      count < kLanes ? StoreSome(to, value, count) : Store(to, value);
    }
  }
}

template <bool kIsTransposed, int kHeight, int kCount>
[[gnu::noinline]] void Block(Work& work) {
  // Only a first write is likely to miss the cache.
  if (!work.adds) {
    PHI_UNROLL for (int i = 0; i < kHeight; ++i) {
      PHI_UNROLL for (int c = 0; c < kCount * kLanes; c += kLineSize) {
        __builtin_prefetch(work.outlets[i] + c, 0, 2);
      }
    }
  }
  Vector sums[kHeight][kCount] = {};
  const float* rows[kHeight];
  PHI_UNROLL for (int i = 0; i < kHeight; ++i) {
    rows[i] = kIsTransposed ? work.rows[0] + i : work.rows[i];
  }
  const float* panel = work.panel;
  const int64_t depth = work.depth;
  int64_t k = 0;
  const auto step = [&]() __attribute__((always_inline)) {
    Vector right[kCount];
    PHI_UNROLL for (int j = 0; j < kCount; ++j) right[j] = Load(panel + j * kLanes);
    PHI_UNROLL for (int i = 0; i < kHeight; ++i) {
      const Vector left = Splat(rows[i][kIsTransposed ? k * kRowSize : k]);
      PHI_UNROLL for (int j = 0; j < kCount; ++j) sums[i][j] += left * right[j];
    }
    panel += kIsTransposed ? kRowSize : kPanelWidth;
    ++k;
  };
  Backlog& backlog = work.backlog;
  for (int64_t share = kIsTransposed ? Min(backlog.share, backlog.end - backlog.next) : 0;
       share > 0 && k + backlog.next->vectors <= depth; --share) {
    Backlog::Row row = *backlog.next++;
    const int64_t end = k + row.vectors;
    do {
      Prefetch(row.from, row.ahead);
      row.CopyVector();
      step();
    } while (k < end);
  }
  Stream& stream = work.streams[work.turn ^= 1];
  const int64_t stride = stream.step;
  uintptr_t ahead = stream.address;
  stream.address += (depth - k) * stride;
  for (; k < depth; ahead += stride) {
    __builtin_prefetch(reinterpret_cast<const void*>(ahead), 0, 2);
    step();
  }

  PHI_UNROLL for (int j = 0; j < kCount; ++j) {
    Vector alarm = work.alarms[j];
    PHI_UNROLL for (int i = 0; i < kHeight; ++i) alarm += sums[i][j] * sums[i][j];
    work.alarms[j] = alarm;
  }
  if (work.width < kCount * kLanes) [[unlikely]] {
    float spilled[kHeight * kPanelWidth];
    PHI_UNROLL for (int i = 0; i < kHeight; ++i) {
      PHI_UNROLL for (int j = 0; j < kCount; ++j) {
        Store(spilled + i * kPanelWidth + j * kLanes, sums[i][j]);
      }
    }
    return StoreNarrow(work, spilled, kHeight);
  }
  const auto store = [&](auto&& combine) __attribute__((always_inline)) {
    PHI_UNROLL for (int i = 0; i < kHeight; ++i) {
      float* const to = work.outlets[i];
      PHI_UNROLL for (int j = 0; j < kCount; ++j) {
        Store(to + j * kLanes, combine(to + j * kLanes, sums[i][j]));
      }
    }
  };
  if (work.adds) {
    store([](const float* old, Vector sum) { return Load(old) + sum; });
  } else {
    store([](const float*, Vector sum) { return sum; });
  }
}

template <bool kIsTransposed, int kHeight, int kCount = kPanelVectors>
PHI_INLINE void RunBlock(Work& work) {
  if constexpr (kCount > 1) {
    if (work.width <= (kCount - 1) * kLanes) {
      return RunBlock<kIsTransposed, kHeight, kCount - 1>(work);
    }
  }
  Block<kIsTransposed, kHeight, kCount>(work);
}

void Pack(const ConvGradArgs& call, const float* tap, Range rows, float* matrix) {
  const int64_t length = call.target.channels;
  for (int64_t row = rows.begin; row < rows.end; ++row) {
    CopyRow(tap + row * length, length, matrix + row * kPanelWidth,
            call.source.channels * kPanelWidth);
  }
}

// One holds rows that are being multiplied, while the next ones are written to the other.
struct Buffers {
  static constexpr int64_t kSize = 2 * kMaxTiles * kRowSize;

  explicit Buffers(float* memory) : latest(memory), other(memory + kSize / 2) {}

  float* Fresh() {
    float* const fresh = other;
    other = latest;
    return latest = fresh;
  }

  float *latest, *other;
};

bool Multiply(const ConvGradArgs& call, const float* matrices, Range tiles, Range channels) {
  // Their source and target stay in the second-level cache while the weights stream by.
  constexpr int64_t kTilesAtOnce = 6 * kRows;
  const int64_t depth = call.source.channels, panel_size = depth * kPanelWidth;
  const int64_t matrix_size = CeilDiv(call.target.channels, kPanelWidth) * panel_size;
  const int64_t panels = CeilDiv(channels.end - channels.begin, kPanelWidth);
  const int64_t max_tiles = EvenPart(tiles.end - tiles.begin, kTilesAtOnce, kRows);
  const int64_t max_depth = EvenPart(depth, kMaxDepth, kLanes);
  // It takes the rows that lie outside the target.
  alignas(64) float waste[kPanelWidth] = {};
  Corner corners[kTilesAtOnce];
  const float* sources[kTilesAtOnce];
  float* targets[kTilesAtOnce];
  Work work;

  for (int64_t first = tiles.begin; first < tiles.end; first += max_tiles) {
    const int64_t count = Min(max_tiles, tiles.end - first), groups = CeilDiv(count, kRows);
    FindCorners(call, first, count, corners);
    const Range next{first + count, first + 2 * count};
    const int64_t steps = CeilDiv(call.product_count * panels * groups * depth, 2);
    work.streams[0] = Following(call, call.source, next, steps);
    work.streams[1] = Following(call, call.target, next, steps);
    for (int64_t p = 0; p < call.product_count; ++p) {
      const Product& product = call.products[p];
      for (int64_t i = 0; i < groups * kRows; ++i) {
        const float* source =
            i < count ? Locate(call.source, corners[i], product.source, 0) : nullptr;
        sources[i] = source ? source : call.zeros;
        targets[i] = i < count ? Locate(call.target, corners[i], product.target, 0) : nullptr;
      }
      for (int64_t k = 0; k < depth; k += max_depth) {
        work.depth = Min(max_depth, depth - k);
        work.adds = !product.is_first || k > 0;
        for (int64_t c = channels.begin; c < channels.end; c += kPanelWidth) {
          work.panel = matrices + p * matrix_size + c / kPanelWidth * panel_size + k * kPanelWidth;
          work.width = Min(kPanelWidth, channels.end - c);
          for (int64_t row = 0; row < count; row += kRows) {
            PHI_UNROLL for (int i = 0; i < kRows; ++i) {
              work.rows[i] = sources[row + i] + k;
              work.outlets[i] = targets[row + i] ? targets[row + i] + c : waste;
            }
            RunBlock<false, kRows>(work);
          }
        }
      }
    }
  }
  return work.IsFinite();
}

bool SumOverTiles(const ConvGradArgs& call, Range tiles, Range columns, Range rows, float* filter,
                  float* scratch) {
  // Fewer sums than this many rows have would not keep the multipliers busy.
  constexpr int kFewerRows = 4;
  const int64_t width = columns.end - columns.begin, height = rows.end - rows.begin;
  const int64_t max_tiles = EvenPart(tiles.end - tiles.begin, kMaxTiles, 2);
  const int64_t blocks = CeilDiv(height, kRows) * CeilDiv(width, kPanelWidth);
  const int64_t row_size = call.source.channels;
  Buffers lefts(scratch), rights(scratch + Buffers::kSize);
  // The last block may read a few more channels than there are.
  for (int64_t i = 0; i < max_tiles; ++i) {
    Store(lefts.latest + i * kRowSize + height, Vector{});
    Store(lefts.other + i * kRowSize + height, Vector{});
  }
  alignas(64) float waste[kPanelWidth] = {};
  Corner corners[2 * kMaxTiles];
  Work work;
  // All products have the same target.
  const auto order = [&](int64_t p, const Corner* first, int64_t count) {
    const Product& product = call.products[p];
    work.backlog.Put(call.source, product.source, first, count, columns, call.zeros,
                     rights.Fresh());
    if (p == 0) {
      work.backlog.Put(call.target, product.target, first, count, rows, call.zeros, lefts.Fresh());
    }
  };

  for (int64_t first = tiles.begin; first < tiles.end; first += max_tiles) {
    const int64_t count = work.depth = Min(max_tiles, tiles.end - first);
    const int64_t next_count = Min(max_tiles, tiles.end - first - count);
    FindCorners(call, first, count + next_count, corners);
    if (first == tiles.begin) order(0, corners, count);
    // With one product, the backlog is already reading the next tiles.
    const int64_t lead = call.product_count == 1 ? 2 : 1;
    const Range next{first + lead * count, first + (lead + 1) * count};
    const int64_t steps = CeilDiv(call.product_count * blocks * count, 2);
    work.streams[0] = Following(call, call.source, next, steps);
    work.streams[1] = Following(call, call.target, next, steps);
    for (int64_t p = 0; p < call.product_count; ++p) {
      work.backlog.Clear();
      const float *const left = lefts.latest, *const right = rights.latest;
      if (p + 1 < call.product_count) {
        order(p + 1, corners, count);
      } else {
        order(0, corners + count, next_count);
      }
      work.backlog.ShareAmong(blocks);
      work.adds = first > tiles.begin;
      float* const corner =
          filter + (p * call.target.channels + rows.begin) * row_size + columns.begin;
      for (int64_t c = 0; c < width; c += kPanelWidth) {
        work.panel = right + c;
        work.width = Min(kPanelWidth, width - c);
        for (int64_t row = 0; row < height;) {
          work.rows[0] = left + row;
          PHI_UNROLL for (int i = 0; i < kRows; ++i) {
            work.outlets[i] = row + i < height ? corner + (row + i) * row_size + c : waste;
          }
          const int64_t rest = height - row;
          if (rest <= kFewerRows || (rest > kRows && rest <= 2 * kFewerRows)) {
            RunBlock<true, kFewerRows>(work);
            row += kFewerRows;
          } else {
            RunBlock<true, kRows>(work);
            row += kRows;
          }
        }
      }
    }
  }
  return work.IsFinite();
}

}  // namespace

const ConvGradLoops PHI_SIMD_ISA::kConvGradLoops = {
    .panel_width = kPanelWidth,
    .scratch_size = 2 * Buffers::kSize,
    .pack = Pack,
    .multiply = Multiply,
    .sum_over_tiles = SumOverTiles,
};

}  // namespace phi::simd
