// The steps of a sparse push. None uses an atomic or a barrier, and every thread has at most a
// fixed amount of work, however often a key repeats.
#pragma once

#include "launchers.h"

namespace phi::cuda {

// An entry holds a key above its position in the batch. A negative one is dropped by the sort.
struct PackKeysArgs {
  const int64_t* keys;
  int64_t count, rows, padding;
  int position_bits;
  int64_t* entries;
  // Stays 0, or receives one of the keys that are out of range. The table has a row 0.
  int64_t* bad_key;
};
cudaError_t LaunchPackKeys(Queue queue, const PackKeysArgs& args);

// One stable pass of a radix sort, in which each thread has a stripe of the entries.
inline constexpr int kSortStripe = 32, kDigitBits = 4, kDigits = 1 << kDigitBits;

struct SortPassArgs {
  const int64_t* from;
  int64_t* to;
  int64_t count, stripes;
  int shift;
  // [kDigits, stripes]. The first launch writes counts, and the second reads their prefix sums.
  int64_t* offsets;
};
cudaError_t LaunchCountDigits(Queue queue, const SortPassArgs& args);
cudaError_t LaunchScatterByDigit(Queue queue, const SortPassArgs& args);

// One level of an exclusive prefix sum.
inline constexpr int kScanStripe = 32;

struct ScanArgs {
  int64_t* values;
  int64_t count;
  // One for each stripe. The first launch writes its sum, and the second reads where it starts.
  // Null is a start of 0.
  int64_t* totals;
};
cudaError_t LaunchSumStripes(Queue queue, const ScanArgs& args);
cudaError_t LaunchScanStripes(Queue queue, const ScanArgs& args);

inline constexpr int kMergeChunk = 64;

struct StridedRows {
  float* data;
  int64_t row_stride, stride;
};

// One level of the merge. It updates the keys that lie inside a chunk of the sorted entries. A
// chunk's first and last key may go on in its neighbours, so they pass to the next level.
struct MergeArgs {
  const int64_t* entries;
  const float* grads;
  int64_t count, width;
  int position_bits;
  // Two of each for every chunk. Null at the last level, which has one chunk.
  int64_t* next_entries;
  float* next_grads;
  StridedRows table, moment;  // Without a moment the step is SGD's.
  float learning_rate, epsilon;
};
cudaError_t LaunchMerge(Queue queue, const MergeArgs& args);

}  // namespace phi::cuda
