#include "simd/loops/vector.h"
#include "simd/scheme_loops.h"

namespace phi::simd {
namespace {

// With kRows rows, the sums fill three quarters of the registers.
constexpr int kVectors = kLanes / 4, kWidth = kVectors * kLanes;
constexpr int kLineSize = 16;  // In floats.
// The longest sum that is made in registers, and the most tiles that are taken at once.
constexpr int64_t kMostDepth = 256, kMostTiles = 256;
// An odd number of cache lines, so that rows do not compete for the same cache sets.
constexpr int64_t kRowSize = SchemeLoops::kMostChannels + 16;
static_assert(kMostDepth <= SchemeLoops::kMostChannels);

PHI_INLINE int64_t CeilDiv(int64_t a, int64_t b) { return (a + b - 1) / b; }

// The size of the nearly equal parts of `count`, a multiple of `unit` like `most`.
PHI_INLINE int64_t EvenPart(int64_t count, int64_t most, int64_t unit = 1) {
  return CeilDiv(count, CeilDiv(count, most) * unit) * unit;
}

struct Corner {
  int64_t sample, y, x;
};

void FindCorners(const SchemeCall& call, int64_t first, int64_t count, Corner* corners) {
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
PHI_INLINE float* Locate(const Tiled& image, const Corner& at, const Term& term, int64_t channel) {
  const int64_t y = at.y * image.step_y + term.row, x = at.x * image.step_x + term.column;
  if (y < 0 || y >= image.height || x < 0 || x >= image.width) return nullptr;
  const int64_t pixel = (at.sample * image.height + y) * image.width + x;
  return image.data + pixel * image.channels + term.channel + channel;
}

// Rows that lie `row_step` apart, cut into panels of kWidth that lie `panel_step` apart.
struct Packed {
  float* data;
  int64_t row_step, panel_step;
};

template <int kTerms>
void AddTerms(const Tiled image, const Sum& sum, const Corner* corners, int64_t count,
              Range channels, const float* zeros, Packed to) {
  Term terms[kTerms];
  Vector signs[kTerms];
  PHI_UNROLL for (int t = 0; t < kTerms; ++t) {
    terms[t] = sum.terms[t];
    signs[t] = Splat(terms[t].is_negative ? -1 : 1);
  }
  const int64_t length = channels.end - channels.begin;
  for (int64_t i = 0; i < count; ++i) {
    const float* from[kTerms];
    PHI_UNROLL for (int t = 0; t < kTerms; ++t) {
      const float* run = Locate(image, corners[i], terms[t], channels.begin);
      from[t] = run ? run : zeros;
    }
    const auto add = [&](auto&& load) __attribute__((always_inline)) {
      Vector total = load(from[0]);
      PHI_UNROLL for (int t = 1; t < kTerms; ++t) total += signs[t] * load(from[t]);
      return total;
    };
    float* panel = to.data + i * to.row_step;
    int64_t c = 0;
    for (; c + kWidth <= length; c += kWidth, panel += to.panel_step) {
      PHI_UNROLL for (int j = 0; j < kWidth; j += kLanes) {
        Store(panel + j, add([&](const float* run) { return Load(run + c + j); }));
      }
    }
    for (; c < length; c += kLanes, panel += kLanes) {
      Store(panel, add([&](const float* run) {
              return c + kLanes <= length ? Load(run + c) : LoadSome(run + c, length - c);
            }));
    }
  }
}

// Packs a row for each corner.
void Add(const Tiled& image, const Sum& sum, const Corner* corners, int64_t count, Range channels,
         const float* zeros, Packed to) {
  const auto add = sum.count == 1 ? AddTerms<1> : sum.count == 2 ? AddTerms<2> : AddTerms<4>;
  add(image, sum, corners, count, channels, zeros, to);
}

// Memory that will be needed soon, and is asked for bit by bit while the multipliers are busy.
struct Stream {
  uintptr_t address;
  int64_t step;
};

// About the part of `image` that the tiles in `next` are the first to read, over `steps` of Block.
Stream Following(const SchemeCall& call, const Tiled& image, Range next, int64_t steps) {
  const int64_t sample_size = image.height * image.width * image.channels;
  const int64_t tiles = call.tiles_down * call.tiles_across;
  const int64_t first = next.begin + (call.tiles_down > 1 ? call.tiles_across : 0);
  const int64_t size = CeilDiv(sample_size, tiles);
  const int64_t offset = first / tiles * sample_size + first % tiles * size;
  return {reinterpret_cast<uintptr_t>(image.data) + offset * sizeof(float),
          Least(kLineSize * sizeof(float),
                CeilDiv((next.end - next.begin) * size * sizeof(float), steps))};
}

// Where the rows of a block go.
struct Outlet {
  enum Mode { kSet, kAdd, kSubtract };

  Mode mode;
  float* rows[kRows];
};

struct Work {
  // The left factor is either `rows`, or else its transpose, whose rows lie kRowSize apart.
  const float* rows[kRows];
  const float* panel;
  int64_t depth, width;
  int outlet_count;
  Outlet outlets[Sum::kMostTerms];
  // They sum the squares of all products. If that is finite, adding products cannot overflow.
  Vector alarms[kVectors];
  // Of the source and, if that is read too, the target, which blocks then serve in turn.
  Stream streams[2];
  int turn = 0;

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
  for (int o = 0; o < work.outlet_count; ++o) {
    const Outlet& outlet = work.outlets[o];
    for (int i = 0; i < height; ++i) {
      for (int64_t c = 0; c < work.width; c += kLanes) {
        float* to = outlet.rows[i] + c;
        const int64_t count = work.width - c;
        Vector value = Load(sums + i * kWidth + c);
        if (outlet.mode == Outlet::kSubtract) value = -value;
        if (outlet.mode != Outlet::kSet) value += count < kLanes ? LoadSome(to, count) : Load(to);
        count < kLanes ? StoreSome(to, value, count) : Store(to, value);
      }
    }
  }
}

template <bool kIsTransposed, int kHeight, int kCount>
[[gnu::noinline]] void Block(Work& work) {
  for (int o = 0; o < work.outlet_count; ++o) {
    PHI_UNROLL for (int i = 0; i < kHeight; ++i) {
      PHI_UNROLL for (int c = 0; c < kCount * kLanes; c += kLineSize) {
        __builtin_prefetch(work.outlets[o].rows[i] + c, 0, 2);
      }
    }
  }
  Vector sums[kHeight][kCount] = {};
  const float* rows[kHeight];
  PHI_UNROLL for (int i = 0; i < kHeight; ++i) {
    rows[i] = kIsTransposed ? work.rows[0] + i : work.rows[i];
  }
  const float* panel = work.panel;
  Stream& stream = work.streams[work.turn ^= kIsTransposed];
  const int64_t depth = work.depth, step = stream.step;
  uintptr_t ahead = stream.address;
  stream.address += depth * step;
  int64_t k = 0;
  do {
    __builtin_prefetch(reinterpret_cast<const void*>(ahead), 0, 2);
    Vector right[kCount];
    PHI_UNROLL for (int j = 0; j < kCount; ++j) right[j] = Load(panel + j * kLanes);
    PHI_UNROLL for (int i = 0; i < kHeight; ++i) {
      const Vector left = Splat(rows[i][kIsTransposed ? k * kRowSize : k]);
      PHI_UNROLL for (int j = 0; j < kCount; ++j) sums[i][j] += left * right[j];
    }
    panel += kWidth, ahead += step;
  } while (++k < depth);

  PHI_UNROLL for (int j = 0; j < kCount; ++j) {
    Vector alarm = work.alarms[j];
    PHI_UNROLL for (int i = 0; i < kHeight; ++i) alarm += sums[i][j] * sums[i][j];
    work.alarms[j] = alarm;
  }
  if (work.width < kCount * kLanes) [[unlikely]] {
    float spilled[kHeight * kWidth];
    PHI_UNROLL for (int i = 0; i < kHeight; ++i) {
      PHI_UNROLL for (int j = 0; j < kCount; ++j) {
        Store(spilled + i * kWidth + j * kLanes, sums[i][j]);
      }
    }
    return StoreNarrow(work, spilled, kHeight);
  }
  const Outlet *outlet = work.outlets, *const end = outlet + work.outlet_count;
  do {
    const auto store = [&](auto&& combine) __attribute__((always_inline)) {
      PHI_UNROLL for (int i = 0; i < kHeight; ++i) {
        float* const to = outlet->rows[i];
        PHI_UNROLL for (int j = 0; j < kCount; ++j) {
          Store(to + j * kLanes, combine(to + j * kLanes, sums[i][j]));
        }
      }
    };
    if (outlet->mode == Outlet::kSet) {
      store([](const float*, Vector sum) { return sum; });
    } else if (outlet->mode == Outlet::kAdd) {
      store([](const float* old, Vector sum) { return Load(old) + sum; });
    } else {
      store([](const float* old, Vector sum) { return Load(old) - sum; });
    }
  } while (++outlet < end);
}

template <bool kIsTransposed, int kHeight, int kCount = kVectors>
PHI_INLINE void RunBlock(Work& work) {
  if constexpr (kCount > 1) {
    if (work.width <= (kCount - 1) * kLanes) {
      return RunBlock<kIsTransposed, kHeight, kCount - 1>(work);
    }
  }
  Block<kIsTransposed, kHeight, kCount>(work);
}

PHI_INLINE Outlet::Mode ModeOf(const Term& term, bool may_set) {
  if (term.is_first && may_set) return Outlet::kSet;
  return term.is_negative ? Outlet::kSubtract : Outlet::kAdd;
}

void Pack(const SchemeCall& call, const Tiled& filter, const Sum& sum, Range rows, float* matrix) {
  constexpr int64_t kAtOnce = 16;
  for (int64_t first = rows.begin; first < rows.end; first += kAtOnce) {
    Corner corners[kAtOnce];
    for (int64_t i = 0; i < kAtOnce; ++i) corners[i] = {0, 0, first + i};
    Add(filter, sum, corners, Least(kAtOnce, rows.end - first), {0, call.target_run}, call.zeros,
        {matrix + first * kWidth, kWidth, call.source_run * kWidth});
  }
}

bool Multiply(const SchemeCall& call, const float* matrices, Range tiles, Range channels,
              float* scratch) {
  // Their source and target stay in the second-level cache while the weights stream by.
  constexpr int64_t kTilesAtOnce = 8 * kRows;
  const int64_t panel_size = call.source_run * kWidth;
  const int64_t matrix_size = CeilDiv(call.target_run, kWidth) * panel_size;
  const int64_t panels = CeilDiv(channels.end - channels.begin, kWidth);
  const int64_t most_tiles = EvenPart(tiles.end - tiles.begin, kTilesAtOnce, kRows);
  const int64_t most_depth = EvenPart(call.source_run, kMostDepth, kLanes);
  // It takes the rows that lie outside the target.
  alignas(64) float waste[kWidth] = {};
  Corner corners[kTilesAtOnce];
  const float* sources[kTilesAtOnce];
  float* targets[Sum::kMostTerms][kTilesAtOnce];
  Work work;

  for (int64_t first = tiles.begin; first < tiles.end; first += most_tiles) {
    const int64_t count = Least(most_tiles, tiles.end - first), groups = CeilDiv(count, kRows);
    FindCorners(call, first, count, corners);
    work.streams[0] = Following(call, call.source, {first + count, first + 2 * count},
                                call.product_count * panels * groups * call.source_run);
    for (int64_t p = 0; p < call.product_count; ++p) {
      const Product& product = call.products[p];
      work.outlet_count = product.target.count;
      for (int o = 0; o < work.outlet_count; ++o) {
        for (int64_t i = 0; i < groups * kRows; ++i) {
          targets[o][i] =
              i < count ? Locate(call.target, corners[i], product.target.terms[o], 0) : nullptr;
        }
      }
      for (int64_t k = 0; k < call.source_run; k += most_depth) {
        work.depth = Least(most_depth, call.source_run - k);
        if (product.source.count == 1) {
          for (int64_t i = 0; i < count; ++i) {
            const float* run = Locate(call.source, corners[i], product.source.terms[0], k);
            sources[i] = run ? run : call.zeros;
          }
        } else if (!product.repeats_source || most_depth < call.source_run) {
          Add(call.source, product.source, corners, count, {k, k + work.depth}, call.zeros,
              {scratch, kRowSize, kWidth});
          for (int64_t i = 0; i < count; ++i) sources[i] = scratch + i * kRowSize;
        }
        for (int64_t i = count; i < groups * kRows; ++i) sources[i] = call.zeros;
        for (int o = 0; o < work.outlet_count; ++o) {
          work.outlets[o].mode = ModeOf(product.target.terms[o], k == 0);
        }
        for (int64_t c = channels.begin; c < channels.end; c += kWidth) {
          work.panel =
              matrices + product.matrix * matrix_size + c / kWidth * panel_size + k * kWidth;
          work.width = Least(kWidth, channels.end - c);
          for (int64_t row = 0; row < count; row += kRows) {
            PHI_UNROLL for (int i = 0; i < kRows; ++i) work.rows[i] = sources[row + i];
            for (int o = 0; o < work.outlet_count; ++o) {
              PHI_UNROLL for (int i = 0; i < kRows; ++i) {
                work.outlets[o].rows[i] = targets[o][row + i] ? targets[o][row + i] + c : waste;
              }
            }
            RunBlock<false, kRows>(work);
          }
        }
      }
    }
  }
  return work.IsFinite();
}

bool SumOverTiles(const SchemeCall& call, Range tiles, Range columns, Range rows, float* filter,
                  float* scratch) {
  // Fewer sums than this many rows have would not keep the multipliers busy.
  constexpr int kFewerRows = 4;
  const int64_t width = columns.end - columns.begin, height = rows.end - rows.begin;
  // Longer sums pay once the filter's block no longer stays in the cache between them.
  const bool is_large = width * height >= 128 * 256;
  const int64_t most_tiles = EvenPart(tiles.end - tiles.begin, kMostTiles / (is_large ? 1 : 2), 2);
  const int64_t groups = CeilDiv(height, kRows), row_size = call.source.channels;
  const Packed left{scratch, kRowSize, kWidth};
  const Packed right{scratch + kMostTiles * kRowSize, kWidth, (most_tiles + 1) * kWidth};
  // The last group may read a few more channels than there are.
  for (int64_t i = 0; i < most_tiles; ++i) {
    Store(left.data + i * kRowSize + height, Vector{});
  }
  alignas(64) float waste[kWidth] = {};
  Corner corners[kMostTiles];
  Work work;

  for (int64_t first = tiles.begin; first < tiles.end; first += most_tiles) {
    const int64_t count = work.depth = Least(most_tiles, tiles.end - first);
    FindCorners(call, first, count, corners);
    const Range next{first + count, first + 2 * count};
    const int64_t steps = CeilDiv(call.product_count * CeilDiv(width, kWidth) * groups * count, 2);
    work.streams[0] = Following(call, call.source, next, steps);
    work.streams[1] = Following(call, call.target, next, steps);
    for (int64_t p = 0; p < call.product_count; ++p) {
      const Product& product = call.products[p];
      if (!product.repeats_source) {
        Add(call.source, product.source, corners, count, columns, call.zeros, right);
      }
      if (!product.repeats_target) {
        Add(call.target, product.target, corners, count, rows, call.zeros, left);
      }
      work.outlet_count = product.filter.count;
      float* corner[Sum::kMostTerms];
      for (int o = 0; o < work.outlet_count; ++o) {
        const Term& term = product.filter.terms[o];
        work.outlets[o].mode = ModeOf(term, first == tiles.begin);
        corner[o] = filter + term.column + columns.begin +
                    (term.row * call.target.channels + term.channel + rows.begin) * row_size;
      }
      for (int64_t c = 0; c < width; c += kWidth) {
        work.panel = right.data + c / kWidth * right.panel_step;
        work.width = Least(kWidth, width - c);
        for (int64_t row = 0; row < height;) {
          work.rows[0] = left.data + row;
          for (int o = 0; o < work.outlet_count; ++o) {
            PHI_UNROLL for (int i = 0; i < kRows; ++i) {
              work.outlets[o].rows[i] =
                  row + i < height ? corner[o] + (row + i) * row_size + c : waste;
            }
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

const SchemeLoops PHI_SIMD_ISA::kSchemeLoops = {
    .panel_width = kWidth,
    .scratch_size = kMostTiles * kRowSize + (kMostTiles + 1) * SchemeLoops::kMostChannels,
    .pack = Pack,
    .multiply = Multiply,
    .sum_over_tiles = SumOverTiles,
};

}  // namespace phi::simd
