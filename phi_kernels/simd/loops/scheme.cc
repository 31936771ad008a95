#include "simd/loops/lanes.h"
#include "simd/loops/product.h"
#include "simd/scheme_loops.h"

namespace phi::simd {
namespace {

constexpr int kLineSize = 16;  // In floats.
// The longest sum that is made in registers, and the most tiles that are taken at once.
constexpr int64_t kMostDepth = 256, kMostTiles = 16 * kLanes;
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

// Rows that lie `row_step` apart, cut into panels of kPanelWidth that lie `panel_step` apart.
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
    for (; c + kPanelWidth <= length; c += kPanelWidth, panel += to.panel_step) {
      PHI_UNROLL for (int j = 0; j < kPanelWidth; j += kLanes) {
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

// The sums that the next product reads. Adding them waits for memory, so Block does it on the side,
// a vector in each step, while the multipliers are busy.
struct Backlog {
  struct Row {
    const float *first, *second;
    float* to;
    int32_t vectors, sign_bit;
    // From a term to the same in a later row.
    int64_t ahead;

    PHI_INLINE void AddVector() {
      Store(to, Load(first) + Vector(Integers(Load(second)) ^ sign_bit));
      first += kLanes, second += kLanes, to += kLanes;
    }
  };

  // As Add, to rows that lie kRowSize apart.
  void Put(const Tiled& image, const Sum& sum, const Corner* corners, int64_t tiles, Range channels,
           const float* zeros, float* to) {
    const int64_t length = channels.end - channels.begin;
    if (sum.count > 2 || length % kLanes) {
      return Add(image, sum, corners, tiles, channels, zeros, {to, kRowSize, kPanelWidth});
    }
    const auto run = [&](int64_t i, int t) -> const float* {
      const float* found =
          t < sum.count ? Locate(image, corners[i], sum.terms[t], channels.begin) : nullptr;
      return found ? found : zeros;
    };
    constexpr int64_t kRowsAhead = 6;
    const int32_t sign_bit = sum.terms[sum.count - 1].is_negative ? INT32_MIN : 0;
    for (int64_t i = 0; i < tiles; ++i) {
      *end++ = {run(i, 0),         run(i, 1),
                to + i * kRowSize, static_cast<int32_t>(length / kLanes),
                sign_bit,          kRowsAhead * image.step_x * image.channels};
    }
  }

  void ShareAmong(int64_t blocks) { share = CeilDiv(end - next, blocks); }

  // Adds what no block had the time for.
  void Clear() {
    for (; next < end; ++next) {
      for (Row row = *next; row.vectors > 0; --row.vectors) row.AddVector();
    }
    next = end = rows;
  }

  Row rows[2 * kMostTiles], *next = rows, *end = rows;
  int64_t share = 0;
};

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
  for (int o = 0; o < work.outlet_count; ++o) {
    const Outlet& outlet = work.outlets[o];
    for (int i = 0; i < height; ++i) {
      for (int64_t c = 0; c < work.width; c += kLanes) {
        float* to = outlet.rows[i] + c;
        const int64_t count = work.width - c;
        Vector value = Load(sums + i * kPanelWidth + c);
        if (outlet.mode == Outlet::kSubtract) value = -value;
        if (outlet.mode != Outlet::kSet) value += count < kLanes ? LoadSome(to, count) : Load(to);
        count < kLanes ? StoreSome(to, value, count) : Store(to, value);
      }
    }
  }
}

template <bool kIsTransposed, int kHeight, int kCount>
[[gnu::noinline]] void Block(Work& work) {
  // Only a first write is likely to miss the cache.
  for (int o = 0; o < work.outlet_count; ++o) {
    if (work.outlets[o].mode != Outlet::kSet) continue;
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
  for (int64_t share = Least(backlog.share, backlog.end - backlog.next);
       share > 0 && k + backlog.next->vectors <= depth; --share) {
    Backlog::Row row = *backlog.next++;
    const int64_t end = k + row.vectors;
    do {
      Prefetch(row.first, row.ahead);
      Prefetch(row.second, row.ahead);
      row.AddVector();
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

template <bool kIsTransposed, int kHeight, int kCount = kPanelVectors>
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
        {matrix + first * kPanelWidth, kPanelWidth, call.source_run * kPanelWidth});
  }
}

void PackTransposed(const SchemeCall& call, const float* filter, const Sum& sum, Range rows,
                    float* matrix) {
  const int64_t row_size = call.source.channels;
  for (int64_t c = 0; c < call.target_run; c += kLanes) {
    float* const to = matrix + c / kPanelWidth * call.source_run * kPanelWidth + c % kPanelWidth;
    for (int64_t k = rows.begin; k < rows.end; k += kLanes) {
      Vector square[kLanes] = {};
      for (const Term* term = sum.terms; term < sum.terms + sum.count; ++term) {
        const Vector sign = Splat(term->is_negative ? -1 : 1);
        int64_t at = (term->channel + c) * row_size + term->column + k;
        PHI_UNROLL for (int i = 0; i < kLanes; ++i, Advance(at, row_size)) {
          square[i] += sign * Load(filter + at);
        }
      }
      Transpose(square);
      PHI_UNROLL for (int i = 0; i < kLanes; ++i) Store(to + (k + i) * kPanelWidth, square[i]);
    }
  }
}

// One holds sums that are being multiplied, while the next ones are written to the other.
struct Buffers {
  static constexpr int64_t kSize = 2 * kMostTiles * kRowSize;

  explicit Buffers(float* memory) : latest(memory), other(memory + kSize / 2) {}

  float* Fresh() {
    float* const fresh = other;
    other = latest;
    return latest = fresh;
  }

  float *latest, *other;
};

// Adds the bias and the residual to tiles that are complete, and activates them.
void FinishTiles(const SchemeCall& call, const Corner* corners, int64_t count, Range channels) {
  Convolution conv{};
  conv.result = call.target.data;
  conv.finish = call.finish;
  for (int64_t p = 0; p < call.product_count; ++p) {
    const Sum& target = call.products[p].target;
    for (const Term* term = target.terms; term < target.terms + target.count; ++term) {
      const int64_t end = term->channel + channels.end;
      for (int64_t i = 0; term->is_first && i < count; ++i) {
        const float* pixel = Locate(call.target, corners[i], *term, -term->channel);
        if (!pixel) continue;
        int64_t c = term->channel + channels.begin;
        for (; c + kPanelWidth <= end; c += kPanelWidth) {
          Vector values[1][kPanelVectors];
          PHI_UNROLL for (int j = 0; j < kPanelVectors; ++j) {
            values[0][j] = Load(pixel + c + j * kLanes);
          }
          FinishBlock(conv, values, pixel - conv.result, 0, 0,
                      [c](int j) { return c + j * kLanes; });
        }
        for (; c < end; c += kLanes) {
          const int64_t lanes = Least(kLanes, end - c);
          const Vector value = lanes < kLanes ? LoadSome(pixel + c, lanes) : Load(pixel + c);
          FinishSome(conv, value, pixel - conv.result + c, c, lanes);
        }
      }
    }
  }
}

bool Multiply(const SchemeCall& call, const float* matrices, Range tiles, Range channels,
              float* scratch) {
  // Their source and target stay in the second-level cache while the weights stream by.
  constexpr int64_t kTilesAtOnce = 6 * kRows;
  const int64_t panel_size = call.source_run * kPanelWidth;
  const int64_t matrix_size = CeilDiv(call.target_run, kPanelWidth) * panel_size;
  const int64_t panels = CeilDiv(channels.end - channels.begin, kPanelWidth);
  const int64_t most_tiles = EvenPart(tiles.end - tiles.begin, kTilesAtOnce, kRows);
  const int64_t most_depth = EvenPart(call.source_run, kMostDepth, kLanes);
  // It takes the rows that lie outside the target.
  alignas(64) float waste[kPanelWidth] = {};
  Corner corners[2 * kTilesAtOnce];
  const float* sources[kTilesAtOnce];
  float* targets[Sum::kMostTerms][kTilesAtOnce];
  Work work;
  Buffers sums(scratch);
  // Orders the sum of the product `p`, from its channel `k` on.
  const auto order = [&](int64_t p, int64_t k, const Corner* first, int64_t count) {
    const Product& product = call.products[p];
    if (product.source.count == 1 || (product.repeats_source && most_depth >= call.source_run)) {
      return;
    }
    work.backlog.Put(call.source, product.source, first, count,
                     {k, Least(k + most_depth, call.source_run)}, call.zeros, sums.Fresh());
  };

  for (int64_t first = tiles.begin; first < tiles.end; first += most_tiles) {
    const int64_t count = Least(most_tiles, tiles.end - first), groups = CeilDiv(count, kRows);
    const int64_t next_count = Least(most_tiles, tiles.end - first - count);
    FindCorners(call, first, count + next_count, corners);
    if (first == tiles.begin) order(0, 0, corners, count);
    const Range next{first + count, first + 2 * count};
    const int64_t steps = CeilDiv(call.product_count * panels * groups * call.source_run, 2);
    work.streams[0] = Following(call, call.source, next, steps);
    work.streams[1] = Following(call, call.target, next, steps);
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
        work.backlog.Clear();
        for (int64_t i = 0; i < groups * kRows; ++i) {
          const float* run = i >= count ? nullptr
                             : product.source.count > 1
                                 ? sums.latest + i * kRowSize
                                 : Locate(call.source, corners[i], product.source.terms[0], k);
          sources[i] = run ? run : call.zeros;
        }
        if (k + most_depth < call.source_run) {
          order(p, k + most_depth, corners, count);
        } else if (p + 1 < call.product_count) {
          order(p + 1, 0, corners, count);
        } else {
          order(0, 0, corners + count, next_count);
        }
        work.backlog.ShareAmong(panels * groups);
        work.depth = Least(most_depth, call.source_run - k);
        for (int o = 0; o < work.outlet_count; ++o) {
          work.outlets[o].mode = ModeOf(product.target.terms[o], k == 0);
        }
        for (int64_t c = channels.begin; c < channels.end; c += kPanelWidth) {
          work.panel = matrices + product.matrix * matrix_size + c / kPanelWidth * panel_size +
                       k * kPanelWidth;
          work.width = Least(kPanelWidth, channels.end - c);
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
    if (call.finish.bias || call.finish.residual || call.finish.kind != Finish::kNone) {
      FinishTiles(call, corners, count, channels);
    }
  }
  return work.IsFinite();
}

bool SumOverTiles(const SchemeCall& call, Range tiles, Range columns, Range rows, float* filter,
                  float* scratch) {
  // Fewer sums than this many rows have would not keep the multipliers busy.
  constexpr int kFewerRows = 4;
  const int64_t width = columns.end - columns.begin, height = rows.end - rows.begin;
  const int64_t most_tiles = EvenPart(tiles.end - tiles.begin, kMostTiles, 2);
  const int64_t blocks = CeilDiv(height, kRows) * CeilDiv(width, kPanelWidth);
  const int64_t row_size = call.source.channels;
  Buffers lefts(scratch), rights(scratch + Buffers::kSize);
  // The last block may read a few more channels than there are.
  for (int64_t i = 0; i < most_tiles; ++i) {
    Store(lefts.latest + i * kRowSize + height, Vector{});
    Store(lefts.other + i * kRowSize + height, Vector{});
  }
  alignas(64) float waste[kPanelWidth] = {};
  Corner corners[2 * kMostTiles];
  Work work;
  const auto order = [&](const Product& product, const Corner* first, int64_t count) {
    if (!product.repeats_source) {
      work.backlog.Put(call.source, product.source, first, count, columns, call.zeros,
                       rights.Fresh());
    }
    if (!product.repeats_target) {
      work.backlog.Put(call.target, product.target, first, count, rows, call.zeros, lefts.Fresh());
    }
  };

  for (int64_t first = tiles.begin; first < tiles.end; first += most_tiles) {
    const int64_t count = work.depth = Least(most_tiles, tiles.end - first);
    const int64_t next_count = Least(most_tiles, tiles.end - first - count);
    FindCorners(call, first, count + next_count, corners);
    if (first == tiles.begin) order(call.products[0], corners, count);
    // With one product, the backlog is already reading the next tiles.
    const int64_t lead = call.product_count == 1 ? 2 : 1;
    const Range next{first + lead * count, first + (lead + 1) * count};
    const int64_t steps = CeilDiv(call.product_count * blocks * count, 2);
    work.streams[0] = Following(call, call.source, next, steps);
    work.streams[1] = Following(call, call.target, next, steps);
    for (int64_t p = 0; p < call.product_count; ++p) {
      const Product& product = call.products[p];
      work.backlog.Clear();
      const float *const left = lefts.latest, *const right = rights.latest;
      if (p + 1 < call.product_count) {
        order(call.products[p + 1], corners, count);
      } else {
        order(call.products[0], corners + count, next_count);
      }
      work.backlog.ShareAmong(blocks);
      work.outlet_count = product.filter.count;
      float* corner[Sum::kMostTerms];
      for (int o = 0; o < work.outlet_count; ++o) {
        const Term& term = product.filter.terms[o];
        work.outlets[o].mode = ModeOf(term, first == tiles.begin);
        corner[o] = filter + term.column + columns.begin +
                    (term.row * call.target.channels + term.channel + rows.begin) * row_size;
      }
      for (int64_t c = 0; c < width; c += kPanelWidth) {
        work.panel = right + c;
        work.width = Least(kPanelWidth, width - c);
        for (int64_t row = 0; row < height;) {
          work.rows[0] = left + row;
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
    .panel_width = kPanelWidth,
    .scratch_size = 2 * Buffers::kSize,
    .pack = Pack,
    .pack_transposed = PackTransposed,
    .multiply = Multiply,
    .sum_over_tiles = SumOverTiles,
};

}  // namespace phi::simd
