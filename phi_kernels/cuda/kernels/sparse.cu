#include "device.cuh"
#include "sparse.h"

namespace phi::cuda {
namespace {

__global__ void PackKeys(const __grid_constant__ PackKeysArgs args) {
  ForEachIndex(args.count, [&](int64_t i) {
    const int64_t key = args.keys[i];
    const bool is_bad = key < 0 || key >= args.rows;
    if (is_bad) *args.bad_key = key;
    args.entries[i] = is_bad || key == args.padding ? -1 : key << args.position_bits | i;
  });
}

// A byte for each digit, in two registers, since an indexed array would lie in memory.
class DigitCounts {
 public:
  __device__ int operator[](int digit) const {
    return static_cast<int>((digit < 8 ? low_ : high_) >> digit % 8 * 8 & 0xff);
  }
  __device__ void Add(int digit) {
    const uint64_t one = uint64_t{1} << digit % 8 * 8;
    low_ += digit < 8 ? one : 0;
    high_ += digit < 8 ? 0 : one;
  }

 private:
  static_assert(kDigits == 16 && kSortStripe <= 0xff);
  uint64_t low_ = 0, high_ = 0;
};

// Calls `visit(entry, digit, how many of that digit the stripe had before)`.
template <typename Visitor>
__device__ DigitCounts WalkStripe(const SortPassArgs& args, int64_t stripe, Visitor visit) {
  DigitCounts counts;
  const int64_t end = Min((stripe + 1) * kSortStripe, args.count);
  for (int64_t i = stripe * kSortStripe; i < end; ++i) {
    const int64_t entry = args.from[i];
    if (entry < 0) continue;
    const int digit = static_cast<int>(entry >> args.shift & (kDigits - 1));
    visit(entry, digit, counts[digit]);
    counts.Add(digit);
  }
  return counts;
}

__global__ void CountDigits(const __grid_constant__ SortPassArgs args) {
  ForEachIndex(args.stripes, [&](int64_t stripe) {
    const DigitCounts counts = WalkStripe(args, stripe, [](int64_t, int, int) {});
    for (int digit = 0; digit < kDigits; ++digit) {
      args.offsets[digit * args.stripes + stripe] = counts[digit];
    }
  });
}

__global__ void ScatterByDigit(const __grid_constant__ SortPassArgs args) {
  ForEachIndex(args.stripes, [&](int64_t stripe) {
    WalkStripe(args, stripe, [&](int64_t entry, int digit, int before) {
      args.to[args.offsets[digit * args.stripes + stripe] + before] = entry;
    });
  });
}

__global__ void SumStripes(const __grid_constant__ ScanArgs args) {
  ForEachIndex(CeilDiv(args.count, kScanStripe), [&](int64_t stripe) {
    const int64_t end = Min((stripe + 1) * kScanStripe, args.count);
    int64_t sum = 0;
    for (int64_t i = stripe * kScanStripe; i < end; ++i) sum += args.values[i];
    args.totals[stripe] = sum;
  });
}

__global__ void ScanStripes(const __grid_constant__ ScanArgs args) {
  ForEachIndex(CeilDiv(args.count, kScanStripe), [&](int64_t stripe) {
    const int64_t end = Min((stripe + 1) * kScanStripe, args.count);
    int64_t sum = args.totals ? args.totals[stripe] : 0;
    for (int64_t i = stripe * kScanStripe; i < end; ++i) {
      const int64_t value = args.values[i];
      args.values[i] = sum;
      sum += value;
    }
  });
}

__device__ float& ElementAt(const StridedRows& rows, int64_t row, int64_t column) {
  return rows.data[row * rows.row_stride + column * rows.stride];
}

__device__ void Update(const MergeArgs& args, int64_t key, int64_t column, float sum) {
  float step = args.learning_rate * sum;
  if (args.moment.data) {
    step /= sqrtf(ElementAt(args.moment, key, column) += sum * sum) + args.epsilon;
  }
  ElementAt(args.table, key, column) -= step;
}

__device__ void PassOn(const MergeArgs& args, int64_t slot, int64_t key, int64_t column,
                       float sum) {
  args.next_grads[slot * args.width + column] = sum;
  if (column == 0) args.next_entries[slot] = key << args.position_bits | slot;
}

// A thread has one column of one chunk, so neighbouring threads read neighbouring elements.
__global__ void Merge(const __grid_constant__ MergeArgs args) {
  ForEachIndex(CeilDiv(args.count, kMergeChunk) * args.width, [&](int64_t index) {
    const int64_t chunk = index / args.width, column = index % args.width;
    const int64_t begin = chunk * kMergeChunk, end = Min(begin + kMergeChunk, args.count);
    const int64_t position_mask = (int64_t{1} << args.position_bits) - 1;
    for (int64_t i = begin; i < end;) {
      const bool is_first = i == begin;
      const int64_t key = args.entries[i] >> args.position_bits;
      float sum = 0;
      for (; i < end && args.entries[i] >> args.position_bits == key; ++i) {
        sum += args.grads[(args.entries[i] & position_mask) * args.width + column];
      }
      if (!args.next_entries || (!is_first && i < end)) {
        Update(args, key, column, sum);
        continue;
      }
      if (is_first) PassOn(args, 2 * chunk, key, column, sum);
      if (i == end) PassOn(args, 2 * chunk + 1, key, column, is_first ? 0 : sum);
    }
  });
}

}  // namespace

cudaError_t LaunchPackKeys(Queue queue, const PackKeysArgs& args) {
  return LaunchEach(PackKeys, queue, args.count, args);
}

cudaError_t LaunchCountDigits(Queue queue, const SortPassArgs& args) {
  return LaunchEach(CountDigits, queue, args.stripes, args);
}

cudaError_t LaunchScatterByDigit(Queue queue, const SortPassArgs& args) {
  return LaunchEach(ScatterByDigit, queue, args.stripes, args);
}

cudaError_t LaunchSumStripes(Queue queue, const ScanArgs& args) {
  return LaunchEach(SumStripes, queue, CeilDiv(args.count, kScanStripe), args);
}

cudaError_t LaunchScanStripes(Queue queue, const ScanArgs& args) {
  return LaunchEach(ScanStripes, queue, CeilDiv(args.count, kScanStripe), args);
}

cudaError_t LaunchMerge(Queue queue, const MergeArgs& args) {
  return LaunchEach(Merge, queue, CeilDiv(args.count, kMergeChunk) * args.width, args);
}

}  // namespace phi::cuda
