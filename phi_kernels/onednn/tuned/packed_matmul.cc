#include "onednn/tuned/packed_matmul.h"

#include <optional>

#include "onednn/packing.h"
#include "onednn/tuned/conv_setup.h"

namespace phi::simd {
namespace {

constexpr const char* kFormatNames[] = {"float32", "bfloat16", "float16",
                                        "8-bit",   "4-bit",    "2-bit"};

const MatmulLoops& MatmulLoopsFor(int64_t columns) { return *LoopsOf(IsaFor(columns)).matmul; }

int64_t PanelCount(int64_t columns) {
  return CeilDiv(columns, MatmulLoopsFor(columns).panel_width);
}

DenseTensor EmptyPanels(const OneDNNContext& dev_ctx, int64_t depth, int64_t columns,
                        WeightFormat format) {
  const int64_t count = PanelCount(columns) * MatmulLoopsFor(columns).panel_width * depth;
  return dev_ctx.Empty({DataType::UINT8, {count * kWeightBits[static_cast<int>(format)] / 8}});
}

// Nothing if the format would lose a bit.
std::optional<DenseTensor> PanelsAs(const OneDNNContext& dev_ctx, const MatrixView& matrix,
                                    WeightFormat format) {
  const MatmulLoops& loops = MatmulLoopsFor(matrix.columns);
  // Most matrices that do not fit show it in their first row, before any memory is taken.
  float first_step[4 * kMaxLanes];
  if (!loops.pack(matrix, format, {0, 1}, {0, 1}, first_step)) return std::nullopt;

  const DenseTensor packed = EmptyPanels(dev_ctx, matrix.depth, matrix.columns, format);
  // The matrix is read in the order of its memory, and a spilled one leaves it slab by slab.
  constexpr int64_t kSlabElements = 1 << 21, kRowsOfATile = 32;
  const int64_t panels = PanelCount(matrix.columns);
  const int64_t slabs = CeilDiv(matrix.depth * matrix.columns, kSlabElements);
  const bool is_by_columns = std::abs(matrix.depth_stride) < std::abs(matrix.column_stride);
  std::atomic<bool> is_exact = true;
  for (int64_t slab = 0; slab < slabs && is_exact; ++slab) {
    if (slab > 0) Evict(matrix.data);
    const Range some = is_by_columns ? Part(panels, 1, slabs, slab) : Range{0, panels};
    const Range depths =
        is_by_columns ? Range{0, matrix.depth} : Part(matrix.depth, 1, slabs, slab);
    const int64_t depth = depths.end - depths.begin, tile = is_by_columns ? depth : kRowsOfATile;
    ParallelFor(some.end - some.begin, depth * loops.panel_width, [&](int64_t begin, int64_t end) {
      for (int64_t k = depths.begin; k < depths.end; k += tile) {
        if (!loops.pack(matrix, format, {k, std::min(k + tile, depths.end)},
                        {some.begin + begin, some.begin + end}, packed.raw_data())) {
          is_exact = false;
        }
      }
    });
  }
  return is_exact ? std::optional(packed) : std::nullopt;
}

// `parameters` is [columns, blocks].
DenseTensor PackedParameters(const OneDNNContext& dev_ctx, const DenseTensor& parameters) {
  const DDim &dims = parameters.dims(), &strides = parameters.strides();
  return onednn::KeptOrPacked(dev_ctx, parameters, StateKey(dims, strides), [&] {
    const MatrixView view{Data(parameters), dims[1], dims[0], strides[1], strides[0]};
    return *PanelsAs(dev_ctx, view, WeightFormat::kF32);
  });
}

// A guess: the weights are still in the threads' second-level caches if little else has been read
// since their last use. It decides only whether they are fetched ahead.
bool IsLikelyCached(const PackedMatrix& matrix) {
  constexpr int64_t kCacheBytes = 1 << 20;
  static std::atomic<int64_t> bytes_read;
  const int64_t now = bytes_read += matrix.panels.numel();
  return now - matrix.last_use->exchange(now) <= kCacheBytes * NumThreads();
}

// Threads split whichever operand is larger, so that each reads only its share of it.
void RunOnAllThreads(const OneDNNContext& dev_ctx, const Matmul& matmul, int64_t rows) {
  // The rows are read once for each panel, so a block of them has to stay in the cache. Below
  // kRowsOfARead, reading a weight takes longer than multiplying by it.
  constexpr int64_t kRowsPerBlock = 43 * kRows, kRowsOfARead = 16, kWorthSharing = 1 << 15;
  const MatmulLoops& loops = MatmulLoopsFor(matmul.columns);
  const int64_t panels = PanelCount(matmul.columns), groups = CeilDiv(rows, kRows);
  const int64_t least_rows = matmul.weights_are_cached ? 2 : kRowsOfARead;
  const int64_t cost = std::max(rows, least_rows) * panels * matmul.depth * 2;
  const int64_t threads = cost < kWorthSharing ? 1 : NumThreads();
  // The time of the busiest thread, which reads all of its weights.
  const auto time = [&](int64_t own_groups, int64_t own_panels) {
    return (own_groups * kRows + kRowsOfARead) * own_panels;
  };
  const bool splits_panels = rows < matmul.columns && time(groups, CeilDiv(panels, threads)) <=
                                                          time(CeilDiv(groups, threads), panels);
  const int64_t panel_parts = splits_panels ? std::min(threads, panels) : 1;
  const int64_t row_parts = splits_panels ? 1 : std::min(threads, groups);
  const int64_t blocks = CeilDiv(rows, kRowsPerBlock * row_parts) * row_parts;
  const int64_t jobs = blocks * panel_parts;
  const int64_t scratch_size = loops.scratch_size(matmul, CeilDiv(groups, blocks) * kRows);
  const DenseTensor scratch = Floats(dev_ctx, WorkersFor(jobs) * scratch_size);
  ForEachJob(jobs, cost, [&](int64_t job, int64_t worker) {
    loops.run(matmul, Part(rows, kRows, blocks, job % blocks),
              Part(panels, 1, panel_parts, job / blocks), Data(scratch) + worker * scratch_size);
  });
}

}  // namespace

PackedMatrix PackedFloats(const OneDNNContext& dev_ctx, const DenseTensor& matrix) {
  const DDim &dims = matrix.dims(), &strides = matrix.strides();
  return onednn::KeptOrPacked(dev_ctx, matrix, StateKey(dims, strides), [&] {
    const MatrixView view{Data(matrix), dims[0], dims[1], strides[0], strides[1]};
    WeightFormat format = WeightFormat::kBf16;
    std::optional<DenseTensor> panels = PanelsAs(dev_ctx, view, format);
    if (!panels) panels = PanelsAs(dev_ctx, view, format = WeightFormat::kF16);
    if (!panels) panels = PanelsAs(dev_ctx, view, format = WeightFormat::kF32);
    return PackedMatrix{dims[0], dims[1], {panels->raw_data(), format}, *panels};
  });
}

PackedMatrix PackedIntegers(const OneDNNContext& dev_ctx, const DenseTensor& weight,
                            const DenseTensor& scale, const DenseTensor* zero_point, int64_t depth,
                            int bits, int64_t block_size) {
  using enum WeightFormat;
  const WeightFormat format = bits == 8 ? kU8 : bits == 4 ? kU4 : kU2;
  const int64_t columns = weight.dims()[0];
  const StateKey key(weight.dims(), weight.strides(), depth, bits);
  PackedMatrix packed = onednn::KeptOrPacked(dev_ctx, weight, key, [&] {
    const DenseTensor dense = RowMajor(dev_ctx, weight);
    const IntegerMatrixView view{dense.data<uint8_t>(), depth, columns, dense.dims()[1]};
    const DenseTensor panels = EmptyPanels(dev_ctx, depth, columns, format);
    const MatmulLoops& loops = MatmulLoopsFor(columns);
    ParallelFor(PanelCount(columns), depth * loops.panel_width, [&](int64_t begin, int64_t end) {
      loops.pack_integers(view, format, {begin, end}, panels.raw_data());
    });
    return PackedMatrix{depth, columns, {panels.raw_data(), format}, panels};
  });
  packed.weights.block_size = block_size;
  packed.weights.blocks = scale.dims()[1];
  packed.weights.scales = Data(packed.scales = PackedParameters(dev_ctx, scale));
  if (zero_point) {
    packed.weights.zero_points = Data(packed.zero_points = PackedParameters(dev_ctx, *zero_point));
  }
  return packed;
}

DenseTensor MultiplyByPacked(const OneDNNContext& dev_ctx, const DenseTensor& rows,
                             const PackedMatrix& matrix, const Epilogue& epilogue) {
  if (Trace* trace = dev_ctx.trace()) {
    trace->notes.push_back(StrCat("our product by ",
                                  kFormatNames[static_cast<int>(matrix.weights.format)],
                                  " weights, with ", NameOf(IsaFor(matrix.columns))));
  }
  DDim dims = rows.dims();
  dims[dims.size() - 1] = matrix.columns;
  const DenseTensor input = RowMajor(dev_ctx, rows);
  const DenseTensor result = dev_ctx.Empty({DataType::FLOAT32, dims});
  LoopEpilogue end(dev_ctx, {epilogue.bias, nullptr, epilogue.activation});
  if (epilogue.residual) {
    end.post_ops.residual = Data(end.residual = RowMajor(dev_ctx, *epilogue.residual));
  }
  RunOnAllThreads(dev_ctx,
                  {Data(input), matrix.weights, Data(result), matrix.depth, matrix.columns,
                   end.post_ops, IsLikelyCached(matrix)},
                  input.numel() / matrix.depth);
  return result;
}

}  // namespace phi::simd
