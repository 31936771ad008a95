// A matrix times packed weights.
//
// The weights are read from memory once, in order, a chunk at a time. A chunk is a part of one
// panel's depth, and stays in the cache while each group of rows is multiplied by it as in
// product.h. Meanwhile the next chunks are fetched.
//
// A few rows use each weight so seldom that the time goes to reading it, so they widen narrow
// weights in registers. Many rows are limited by the multipliers, and have a chunk widened once.
#include "simd/loops/read_ahead.h"
#include "simd/loops/weight_packing.h"

namespace phi::simd {
namespace {

// With more rows, a chunk is widened once for all.
constexpr int64_t kMostRowsWidening = 2 * kRows;

// A chunk in the first-level cache leaves the buffers between the caches to the fetching. With many
// rows there is little of that, and a deeper chunk saves putting the sums aside.
constexpr int64_t kShallowChunk = (32 << 10) / sizeof(Step), kDeepChunk = 512;
constexpr int64_t kMostRowsOfShallowChunks = 200;

using FloatReader = PanelReader<kF32, false>;

PHI_INLINE int64_t CeilDiv(int64_t a, int64_t b) { return (a + b - 1) / b; }

struct Chunk {
  const Matmul& matmul;
  int64_t panel;
  Range depths;
  const char* steps;
};

// Calls `use(reader, step, k)` for each step of the chunk.
template <typename Reader, typename Use>
PHI_INLINE void ReadChunk(const Chunk& chunk, Use use) {
  const PackedWeights& weights = chunk.matmul.weights;
  const int64_t size = weights.block_size;
  const char* step = chunk.steps;
  int64_t k = chunk.depths.begin, block = 0, end = chunk.depths.end;
  if constexpr (Reader::kHasScales) block = k / size;
  const int64_t first_block = Reader::kHasScales ? chunk.panel * weights.blocks : 0;
  do {
    Reader reader;
    if constexpr (Reader::kHasScales) {
      reader.Enter(weights, first_block + block);
      end = Min(++block * size, chunk.depths.end);
    }
#pragma GCC unroll 2
    for (; k < end; ++k, step += Reader::kStepBytes) use(reader, step, k);
  } while (Reader::kHasScales && k < chunk.depths.end);
}

template <typename Reader>
void Widen(const Chunk& chunk, float* to) {
  ReadChunk<Reader>(chunk, [&](const Reader& reader, const char* step, int64_t) {
    PHI_UNROLL for (int j = 0; j < kPanelVectors; ++j, to += kLanes) {
      Store(to, reader.Widened(step, j));
    }
  });
}

// Spreads the fetching of the next weights over the steps: one fetch every `pause` of them.
struct Pace {
  ReadAhead ahead;
  int64_t pause, wait = 1;
};

template <int kHeight, int kWidth, typename Apply>
PHI_INLINE void ForEachSum(Vector (&sums)[kHeight][kWidth], float* kept, Apply apply) {
  PHI_UNROLL for (int i = 0; i < kHeight; ++i) {
    PHI_UNROLL for (int j = 0; j < kWidth; ++j)
        apply(sums[i][j], kept + i * kPanelWidth + j * kLanes);
  }
}

template <int kHeight, int kWidth>
struct FinishBlock {
  [[gnu::noinline]] static void Run(const Matmul& matmul, int64_t row, int64_t panel, float* kept) {
    Vector sums[kHeight][kWidth];
    ForEachSum(sums, kept, [](Vector& sum, float* at) { sum = Load(at); });
    StorePanel(matmul, sums, row * matmul.columns, panel * kPanelWidth, matmul.columns);
  }
};

// Adds a chunk's terms to the sums of some rows. Between chunks they are `kept`, as [kHeight,
// kPanelWidth]; after the last, they go to the result.
template <typename Reader, int kHeight, int kWidth>
void AddChunk(const Chunk& chunk, int64_t row, float* kept, Pace& pace) {
  const Matmul& matmul = chunk.matmul;
  const int64_t columns = matmul.columns, column = chunk.panel * kPanelWidth;
  const bool is_last = chunk.depths.end == matmul.depth;
  if (is_last) {
    FetchBlock<kHeight, kWidth>(matmul.result, row * columns + column, columns);
    if (const float* residual = matmul.post_ops.residual) {
      FetchBlock<kHeight, kWidth>(residual, row * columns + column, columns);
    }
  }
  const float* rows[kHeight];
  PHI_UNROLL for (int i = 0; i < kHeight; ++i) rows[i] = matmul.input + (row + i) * matmul.depth;
  Vector sums[kHeight][kWidth];
  ForEachSum(sums, kept, [](Vector& sum, float*) { sum = Vector{}; });
  if (chunk.depths.begin > 0)
    ForEachSum(sums, kept, [](Vector& sum, float* at) { sum = Load(at); });
  int64_t wait = pace.wait;
  ReadChunk<Reader>(
      chunk, [&](const Reader& reader, const char* step, int64_t k) __attribute__((always_inline)) {
        if (__builtin_expect(--wait == 0, kHeight < 3)) {
          // The rows need the registers that GCC would keep the pace in.
          if constexpr (kHeight > 2) asm volatile("" ::: "memory");
          wait = pace.pause;
          pace.ahead.Fetch();
        }
        Vector weights[kWidth];
        PHI_UNROLL for (int j = 0; j < kWidth; ++j) weights[j] = reader.Widened(step, j);
        PHI_UNROLL for (int i = 0; i < kHeight; ++i) {
          const Vector value = Splat(rows[i][k]);
          PHI_UNROLL for (int j = 0; j < kWidth; ++j) sums[i][j] += value * weights[j];
        }
      });
  pace.wait = wait;
  // The commonest block is finished in its registers. Doing so for all would be much code.
  if constexpr (Reader::kStepBytes == FloatReader::kStepBytes && kHeight == kRows) {
    if (is_last && column + kPanelWidth <= columns) {
      return StoreBlock(matmul, sums, row * columns, columns, 0,
                        [=](int j) { return column + j * kLanes; });
    }
  }
  ForEachSum(sums, kept, [](Vector& sum, float* at) { Store(at, sum); });
  if (!is_last) return;
  EverySize<FinishBlock>::kRun[UsedVectors(chunk.panel, columns) - 1][kHeight - 1](
      matmul, row, chunk.panel, kept);
}

using Adder = decltype(&AddChunk<FloatReader, 1, 1>);

template <typename Reader, int kWidth>
constexpr Adder kAdders[kRows] = {AddChunk<Reader, 1, kWidth>, AddChunk<Reader, 2, kWidth>,
                                  AddChunk<Reader, 3, kWidth>, AddChunk<Reader, 4, kWidth>,
                                  AddChunk<Reader, 5, kWidth>, AddChunk<Reader, 6, kWidth>};

bool WidensChunks(const Matmul& matmul, int64_t rows) {
  return matmul.weights.format != kF32 && rows > kMostRowsWidening;
}

int64_t ScratchSize(const Matmul& matmul, int64_t rows) {
  return (rows + (WidensChunks(matmul, rows) ? kDeepChunk : 0)) * kPanelWidth;
}

void Run(const Matmul& matmul, Range rows, Range panels, float* scratch) {
  const int64_t depth = matmul.depth, columns = matmul.columns;
  const int64_t count = rows.end - rows.begin, groups = CeilDiv(count, kRows);
  const int64_t step_bytes = StepBytes(matmul.weights.format);
  const int64_t deepest = count > kMostRowsOfShallowChunks ? kDeepChunk : kShallowChunk;
  const int64_t chunk_depth = CeilDiv(depth, CeilDiv(depth, deepest));
  const bool widens = WidensChunks(matmul, count);
  float* const widened = scratch + count * kPanelWidth;
  void (*widen)(const Chunk&, float*) = nullptr;
  const Adder* narrow_adders = nullptr;
  WithReader(matmul.weights, [&]<typename Reader>() {
    widen = Widen<Reader>;
    narrow_adders = kAdders<Reader, kPanelVectors>;
  });

  const char* const start =
      static_cast<const char*>(matmul.weights.data) + panels.begin * depth * step_bytes;
  const int64_t bytes = (panels.end - panels.begin) * depth * step_bytes;
  Pace pace{{start, matmul.weights_are_cached ? 0 : bytes},
            matmul.weights_are_cached ? INT64_MAX : groups * ReadAhead::kBytes / step_bytes};
  for (pace.ahead.Allow(ReadAhead::kBlock); !pace.ahead.IsDone();) pace.ahead.Fetch();

  const char* next = start;
  for (int64_t panel = panels.begin; panel < panels.end; ++panel) {
    const int width = UsedVectors(panel, columns);
    const Adder* adders = narrow_adders;
    if (widens || matmul.weights.format == kF32) {
      adders = 2 * width > kPanelVectors ? kAdders<FloatReader, kPanelVectors>
                                         : kAdders<FloatReader, kPanelVectors / 2>;
    }
    for (int64_t k = 0; k < depth; k += chunk_depth) {
      Chunk chunk{matmul, panel, {k, Min(k + chunk_depth, depth)}, next};
      next += (chunk.depths.end - k) * step_bytes;
      pace.ahead.Allow(next - start + ReadAhead::kBlock);
      if (widens) {
        widen(chunk, widened);
        chunk.steps = reinterpret_cast<const char*>(widened);
      }
      for (int64_t row = rows.begin, left = groups; left > 0; --left) {
        const int height = GroupHeight(rows.end - row, left);
        float* const kept = scratch + (row - rows.begin) * kPanelWidth;
        adders[height - 1](chunk, row, kept, pace);
        row += height;
      }
    }
  }
}

}  // namespace

const MatmulLoops PHI_SIMD_ISA::kMatmulLoops = {
    .panel_width = kPanelWidth,
    .pack = PackFloats,
    .pack_integers = PackIntegers,
    .scratch_size = ScratchSize,
    .run = Run,
};

}  // namespace phi::simd
