// Cuts work into jobs, and shares them among threads.
#pragma once

#include <algorithm>
#include <atomic>

#include "phi/core/threading.h"
#include "simd/loops.h"

namespace phi::simd {

inline int64_t CeilDiv(int64_t a, int64_t b) { return (a + b - 1) / b; }

// Part `index` of [0, count), cut at multiples of `unit` into nearly equal parts.
inline Range Part(int64_t count, int64_t unit, int64_t parts, int64_t index) {
  const int64_t units = CeilDiv(count, unit);
  return {units * index / parts * unit, std::min(count, units * (index + 1) / parts * unit)};
}

inline int64_t WorkersFor(int64_t jobs) { return std::min<int64_t>(jobs, NumThreads()); }

// Calls `run(job, worker)` for every job. A worker goes through a share of its own, which is likely
// to be in its cache, and then helps with the others', since cores are seldom equally fast.
template <typename Run>
void ForEachJob(int64_t jobs, int64_t total_cost, Run&& run) {
  const int64_t workers = WorkersFor(jobs);
  if (workers < 2) {
    for (int64_t job = 0; job < jobs; ++job) run(job, 0);
    return;
  }
  struct alignas(64) Share {
    std::atomic<int64_t> taken;
  } shares[16];
  const int64_t count = std::min<int64_t>(workers, std::ssize(shares));
  const auto work = [&](int64_t worker, int64_t) {
    for (int64_t turn = 0; turn < count; ++turn) {
      const int64_t index = (worker + turn) % count;
      const Range share = Part(jobs, 1, count, index);
      for (int64_t job; (job = share.begin + shares[index].taken++) < share.end;) run(job, worker);
    }
  };
  ParallelFor(workers, total_cost / workers, std::cref(work));
}

}  // namespace phi::simd
