// Fetches a long run of memory faster than reading it in order does.
//
// The hardware's prefetcher follows each page by itself, and keeps only a few lines of it in
// flight. One core that reads in order therefore gets about 70% of what it could. Here the run is
// cut into blocks of 16 pages, and a block is asked for across its pages: the first line of each,
// then the second of each. So the prefetcher works on all 16 at once.
#pragma once

#include "simd/loops/vector.h"

namespace phi::simd {
namespace {

class ReadAhead {
 public:
  static constexpr int64_t kLine = 64, kPage = 4096, kPages = 16, kBlock = kPages * kPage;
  // What one call of Fetch asks for.
  static constexpr int64_t kLines = 4, kBytes = kLines * kLine;

  ReadAhead(const char* begin, int64_t bytes) : begin_(begin), bytes_(bytes) {}

  // Fetch does nothing once the blocks that hold so many bytes have been asked for.
  PHI_INLINE void Allow(int64_t bytes) {
    allowed_ = (Min(bytes, bytes_) + kBlock - 1) / kBlock * kBlock;
  }

  PHI_INLINE bool IsDone() const { return static_cast<int64_t>(done_) >= allowed_; }

  PHI_INLINE void Fetch() {
    if (IsDone()) return;
    const uint64_t line = done_ % kBlock / kLine;
    const int64_t at = done_ / kBlock * kBlock + line % kPages * kPage + line / kPages * kLine;
    done_ += kBytes;
    if (at + (kLines - 1) * kPage >= bytes_) return;
    PHI_UNROLL for (int i = 0; i < kLines; ++i) __builtin_prefetch(begin_ + at + i * kPage);
  }

 private:
  const char* begin_;
  int64_t bytes_, allowed_ = 0;
  uint64_t done_ = 0;
};

}  // namespace
}  // namespace phi::simd
