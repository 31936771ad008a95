// One tiled product serves matmul, convolution and both its gradients. A block makes a 64 x 64 tile
// of C from slices of A and B in shared memory, and each thread keeps 4 x 4 of it in registers.
#include "fusion.cuh"

namespace phi::cuda {
namespace {

constexpr int kSide = 16;  // Threads along each side of the tile, and the depth of a slice.
constexpr int kEach = 4;
constexpr int kTile = kSide * kEach;
constexpr int kDepthWorthABlock = 16 * kSide;
constexpr int kMostSplits = 256;
static_assert(kSide * kSide == kThreads);

struct Plan {
  GemmArgs args;
  Divisor row_tiles, column_tiles;
  int64_t tiles, split_depth;
};

Plan PlanGemm(const GemmArgs& args) {
  const int64_t row_tiles = CeilDiv(args.rows, kTile), column_tiles = CeilDiv(args.columns, kTile);
  return {args, Divisor(row_tiles), Divisor(column_tiles),
          row_tiles * column_tiles * args.batch.count,
          CeilDiv(args.depth, args.splits * kSide) * kSide};
}

// What a row or a column adds to an element's offset, and to its coordinates in the image.
struct Site {
  int64_t offset, at[kSpatial];
};

// A plain matrix has the last digit alone.
template <bool kGathers>
__device__ __forceinline__ Site Locate(const Digits& digits, int64_t index) {
  Site site{};
  if constexpr (kGathers) {
    site.offset = digits.channels.TakeDigit(index) * digits.channel_stride;
    for (int axis = kSpatial - 1; axis >= 0; --axis) {
      const int64_t digit = digits.size[axis].TakeDigit(index);
      site.offset += digit * digits.stride[axis];
      site.at[axis] = digit * digits.step[axis] + digits.origin[axis];
    }
  }
  site.offset += index * digits.sample_stride;
  return site;
}

template <typename T, bool kGathers>
__device__ __forceinline__ float LoadA(const GemmArgs& args, const Site& row, const Site& column) {
  int64_t offset = row.offset + column.offset;
  if constexpr (kGathers) {
    for (int axis = 0; axis < kSpatial; ++axis) {
      const Divisor& spacing = args.gather.spacing[axis];
      int64_t at = row.at[axis] + column.at[axis];
      if (at < 0 || (spacing.value() > 1 && spacing.TakeDigit(at) != 0)) return 0;
      if (at >= args.gather.size[axis]) return 0;
      offset += at * args.gather.stride[axis];
    }
  }
  return Load<T>(args.a.data, offset);
}

// A thread's place in a square of threads, with neighbours along a row or along a column.
struct Seat {
  int row, column;

  __device__ explicit Seat(bool row_major)
      : row(row_major ? threadIdx.x / kSide : threadIdx.x % kSide),
        column(row_major ? threadIdx.x % kSide : threadIdx.x / kSide) {}
};

template <typename T, bool kGathers>
__global__ void __launch_bounds__(kThreads) Gemm(const __grid_constant__ Plan plan) {
  using Run = Pack<float, kEach>;
  // Both are [depth][tile]. The spare run spreads a column over the banks.
  __shared__ Run a_slice[kSide][kSide + 1], b_slice[kSide][kSide + 1];
  const GemmArgs& args = plan.args;
  const Seat a_seat(args.a.row_major), b_seat(args.b.row_major), c_seat(args.c.row_major);
  const int64_t first_depth = blockIdx.y * plan.split_depth;
  const int64_t last_depth = Min(first_depth + plan.split_depth, args.depth);

  for (int64_t job = blockIdx.x; job < plan.tiles; job += gridDim.x) {
    int64_t batch = job;
    const int64_t left = plan.column_tiles.TakeDigit(batch) * kTile;
    const int64_t top = plan.row_tiles.TakeDigit(batch) * kTile;
    const auto base = args.batch.Locate(batch);

    // Past the edge, the last row or column is read again. Those results are not stored.
    Site a_rows[kEach];
    int64_t b_columns[kEach];
#pragma unroll
    for (int i = 0; i < kEach; ++i) {
      const int64_t row = Min(top + i * kSide + a_seat.row, args.rows - 1);
      const int64_t column = Min(left + i * kSide + b_seat.column, args.columns - 1);
      a_rows[i] = Locate<kGathers>(args.a.rows, row);
      a_rows[i].offset += base.of[0];
      b_columns[i] = Locate<kGathers>(args.b.columns, column).offset + base.of[1];
    }

    float sums[kEach][kEach] = {};
    for (int64_t depth = first_depth; depth < last_depth; depth += kSide) {
      const int64_t a_depth = depth + a_seat.column, b_depth = depth + b_seat.row;
      const Site a_column = Locate<kGathers>(args.a.columns, a_depth);
      const int64_t b_row = Locate<kGathers>(args.b.rows, b_depth).offset;
      Run a, b;
#pragma unroll
      for (int i = 0; i < kEach; ++i) {
        a.item[i] = a_depth < last_depth ? LoadA<T, kGathers>(args, a_rows[i], a_column) : 0;
        b.item[i] = b_depth < last_depth ? Load<T>(args.b.data, b_row + b_columns[i]) : 0;
      }
      a_slice[a_seat.column][a_seat.row] = a;
      b_slice[b_seat.row][b_seat.column] = b;
      __syncthreads();
#pragma unroll
      for (int k = 0; k < kSide; ++k) {
        const Run from_a = a_slice[k][c_seat.row], from_b = b_slice[k][c_seat.column];
        for (int i = 0; i < kEach; ++i) {
          for (int j = 0; j < kEach; ++j) sums[i][j] += from_a.item[i] * from_b.item[j];
        }
      }
      __syncthreads();
    }

    const Buffer c{args.c.data, args.c_type};
    const int64_t c_base = base.of[2] + blockIdx.y * args.split_stride;
    int64_t c_columns[kEach];
#pragma unroll
    for (int j = 0; j < kEach; ++j) {
      c_columns[j] = Locate<kGathers>(args.c.columns, left + j * kSide + c_seat.column).offset;
    }
#pragma unroll
    for (int i = 0; i < kEach; ++i) {
      const int64_t row = top + i * kSide + c_seat.row;
      if (row >= args.rows) continue;
      const int64_t c_row = c_base + Locate<kGathers>(args.c.rows, row).offset;
#pragma unroll
      for (int j = 0; j < kEach; ++j) {
        const int64_t column = left + j * kSide + c_seat.column, at = c_row + c_columns[j];
        if (column >= args.columns) continue;
        Store(c, at, Fuse(args.fusion, sums[i][j], batch * args.columns + column, at));
      }
    }
  }
}

}  // namespace

int GemmSplits(Queue queue, const GemmArgs& args) {
  // Only a few of these blocks fit on a multiprocessor, so fewer than usual fill the device.
  const int64_t room = queue.max_blocks / 8 / Max(PlanGemm(args).tiles, 1);
  return static_cast<int>(Max(Min(Min(room, args.depth / kDepthWorthABlock), kMostSplits), 1));
}

cudaError_t LaunchGemm(Queue queue, const GemmArgs& args) {
  const Plan plan = PlanGemm(args);
  return VisitFloat(args.type, [&](auto value) {
    using T = decltype(value);
    return Launch(args.gathers ? Gemm<T, true> : Gemm<T, false>, queue, plan.tiles, kThreads, plan,
                  args.splits);
  });
}

}  // namespace phi::cuda
