#include "device.cuh"

namespace phi::cuda {
namespace {

template <typename Visitor>
cudaError_t VisitWord(int bytes, Visitor visit) {
  if (bytes == 1) return visit(uint8_t{});
  if (bytes == 2) return visit(uint16_t{});
  return bytes == 4 ? visit(uint32_t{}) : visit(uint64_t{});
}

struct FillArgs {
  void* target;
  int64_t count;
  uint64_t bits;
};

template <typename Word>
__global__ void Fill(const __grid_constant__ FillArgs args) {
  ForEachIndex(args.count, [&](int64_t i) {
    static_cast<Word*>(args.target)[i] = static_cast<Word>(args.bits);
  });
}

template <typename Word>
__global__ void Move(const __grid_constant__ CopyArgs args) {
  const auto* source = static_cast<const Word*>(args.source.data);
  auto* target = static_cast<Word*>(args.target.data);
  ForEachIndex(args.walk.count, [&](int64_t i) { target[i] = source[args.walk.Locate(i).of[0]]; });
}

constexpr int kTile = 32;

// Matrices whose rows are runs of the source, and whose columns are runs of the target.
struct TransposeArgs {
  const void* source;
  void* target;
  int64_t rows, columns, source_stride, target_stride, tiles;
  Divisor row_tiles, column_tiles;
  Walk<2> batch;
};

// Through shared memory, so that both reads and writes are of neighbours.
template <typename Word>
__global__ void Transpose(const __grid_constant__ TransposeArgs args) {
  __shared__ Word tile[kTile][kTile + 1];  // The spare column spreads a column over the banks.
  const int lane = threadIdx.x % kTile;
  for (int64_t job = blockIdx.x; job < args.tiles; job += gridDim.x) {
    int64_t rest = job;
    const int64_t left = args.column_tiles.TakeDigit(rest) * kTile;
    const int64_t top = args.row_tiles.TakeDigit(rest) * kTile;
    const auto at = args.batch.Locate(rest);
    const Word* source = static_cast<const Word*>(args.source) + at.of[0];
    Word* target = static_cast<Word*>(args.target) + at.of[1];
    for (int i = threadIdx.x / kTile; i < kTile; i += kThreads / kTile) {
      if (top + i >= args.rows || left + lane >= args.columns) continue;
      tile[i][lane] = source[(top + i) * args.source_stride + left + lane];
    }
    __syncthreads();
    for (int i = threadIdx.x / kTile; i < kTile; i += kThreads / kTile) {
      if (left + i >= args.columns || top + lane >= args.rows) continue;
      target[(left + i) * args.target_stride + top + lane] = tile[lane][i];
    }
    __syncthreads();
  }
}

// The axis along which the source runs, if that is not the target's and tiles would be well filled.
int AxisToSwap(const Walk<2>& walk) {
  if (walk.stride[0][0] == 1 || walk.size[0].value() < kTile / 4) return 0;
  for (int axis = 1; axis < walk.rank; ++axis) {
    if (walk.stride[axis][0] == 1 && walk.size[axis].value() >= kTile / 4) return axis;
  }
  return 0;
}

TransposeArgs PlanTranspose(const CopyArgs& copy, int swapped) {
  const Walk<2>& walk = copy.walk;
  TransposeArgs args{};
  args.source = copy.source.data;
  args.target = copy.target.data;
  args.rows = walk.size[0].value();
  args.columns = walk.size[swapped].value();
  args.source_stride = walk.stride[0][0];
  args.target_stride = walk.stride[swapped][1];
  args.row_tiles = Divisor(CeilDiv(args.rows, kTile));
  args.column_tiles = Divisor(CeilDiv(args.columns, kTile));
  args.batch.count = walk.count / args.rows / args.columns;
  args.batch.rank = 0;
  for (int axis = 1; axis < walk.rank; ++axis) {
    if (axis == swapped) continue;
    args.batch.size[args.batch.rank] = walk.size[axis];
    for (int t = 0; t < 2; ++t) args.batch.stride[args.batch.rank][t] = walk.stride[axis][t];
    ++args.batch.rank;
  }
  args.tiles = args.batch.count * args.row_tiles.value() * args.column_tiles.value();
  return args;
}

__host__ __device__ bool IsInteger(Element type) { return type < Element::kFloat16; }

template <typename T>
__device__ T& At(Buffer buffer, int64_t index) {
  return static_cast<T*>(buffer.data)[index];
}

__device__ int64_t LoadInteger(Buffer buffer, int64_t i) {
  switch (buffer.type) {
    case Element::kBool:
      return At<uint8_t>(buffer, i) != 0;
    case Element::kUInt8:
      return At<uint8_t>(buffer, i);
    case Element::kInt8:
      return At<int8_t>(buffer, i);
    case Element::kInt16:
      return At<int16_t>(buffer, i);
    case Element::kInt32:
      return At<int32_t>(buffer, i);
    default:
      return At<int64_t>(buffer, i);
  }
}

__device__ int64_t ToInteger(int64_t value, Element) { return value; }

// A value that does not fit gives what it gives on the host, where a GPU would saturate.
__device__ int64_t ToInteger(double value, Element type) {
  const int64_t lowest = type == Element::kInt64 ? INT64_MIN : INT32_MIN;
  return fabs(value) < -static_cast<double>(lowest) ? static_cast<int64_t>(value) : lowest;
}

template <typename Value>
__device__ void StoreConverted(Buffer buffer, int64_t i, Value value) {
  const int64_t integer = IsInteger(buffer.type) ? ToInteger(value, buffer.type) : 0;
  switch (buffer.type) {
    case Element::kBool:
      At<uint8_t>(buffer, i) = value != 0;
      break;
    case Element::kUInt8:
    case Element::kInt8:
      At<uint8_t>(buffer, i) = static_cast<uint8_t>(integer);
      break;
    case Element::kInt16:
      At<int16_t>(buffer, i) = static_cast<int16_t>(integer);
      break;
    case Element::kInt32:
      At<int32_t>(buffer, i) = static_cast<int32_t>(integer);
      break;
    case Element::kInt64:
      At<int64_t>(buffer, i) = integer;
      break;
    case Element::kFloat16:
      At<__half>(buffer, i) = __double2half(static_cast<double>(value));
      break;
    case Element::kBFloat16:
      At<__nv_bfloat16>(buffer, i) = __double2bfloat16(static_cast<double>(value));
      break;
    case Element::kFloat32:
      At<float>(buffer, i) = static_cast<float>(value);
      break;
    case Element::kFloat64:
      At<double>(buffer, i) = static_cast<double>(value);
      break;
  }
}

__global__ void Convert(const __grid_constant__ CopyArgs args) {
  const Buffer source = args.source, target = args.target;
  ForEachIndex(args.walk.count, [&](int64_t i) {
    const int64_t at = args.walk.Locate(i).of[0];
    if (IsInteger(source.type)) {
      StoreConverted(target, i, LoadInteger(source, at));
    } else if (source.type == Element::kFloat64) {
      StoreConverted(target, i, At<double>(source, at));
    } else if (IsInteger(target.type) || target.type == Element::kFloat64) {
      StoreConverted(target, i, static_cast<double>(Load(source, at)));
    } else {
      Store(target, i, Load(source, at));
    }
  });
}

}  // namespace

cudaError_t LaunchFill(Queue queue, void* target, int64_t count, int element_bytes, uint64_t bits) {
  return VisitWord(element_bytes, [&](auto word) {
    return LaunchEach(Fill<decltype(word)>, queue, count, FillArgs{target, count, bits});
  });
}

cudaError_t LaunchCopy(Queue queue, const CopyArgs& args) {
  const int64_t count = args.walk.count;
  if (count == 0) return cudaSuccess;
  if (args.source.type != args.target.type) return LaunchEach(Convert, queue, count, args);
  return VisitWord(args.element_bytes, [&](auto word) {
    const int swapped = AxisToSwap(args.walk);
    if (swapped == 0) return LaunchEach(Move<decltype(word)>, queue, count, args);
    const TransposeArgs transpose = PlanTranspose(args, swapped);
    return Launch(Transpose<decltype(word)>, queue, transpose.tiles, kThreads, transpose);
  });
}

}  // namespace phi::cuda
