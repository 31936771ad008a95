#include <malloc.h>
#include <sys/mman.h>
#include <sys/sysinfo.h>

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <vector>

#include "lock.h"
#include "phi/core/allocator.h"

namespace phi::inline rt {
namespace {

constexpr size_t kAlignment = 64;
constexpr size_t kSmallestPooled = 64 << 10;
constexpr size_t kSmallestMapped = 1 << 20;
constexpr size_t kMostAbovePeak = 32 << 20;
constexpr size_t kMostPooledBlocks = 256;  // A decoder frees two for each layer at once.
#ifdef __SANITIZE_ADDRESS__
constexpr size_t kMostPooledBytes = 0;    // Reuse would hide a use after free.
constexpr bool kPadsSmallBlocks = false;  // Padding would hide an overflow.
#else
constexpr bool kPadsSmallBlocks = true;
constexpr size_t kMostPooledBytes = 256 << 20;
#endif

// posix_memalign bypasses malloc's per-thread cache, and costs several times as much. So a small
// block is padded, and what malloc returned is kept just before it.
void* ObtainSmall(size_t bytes) {
  static_assert(alignof(std::max_align_t) >= sizeof(void*));
  char* padded = static_cast<char*>(std::malloc(bytes + kAlignment));
  if (!padded) return nullptr;
  void* data = padded + kAlignment - reinterpret_cast<uintptr_t>(padded) % kAlignment;
  static_cast<void**>(data)[-1] = padded;
  return data;
}

// The system grants blocks that together exceed it, and kills the process as they are filled.
bool ExceedsTheMachine(size_t bytes) {
  struct sysinfo machine;
  return sysinfo(&machine) == 0 && bytes / machine.mem_unit > machine.totalram + machine.totalswap;
}

// malloc returns large blocks to the system, and faulting their pages in again costs more than
// many kernels do. So the most recently freed ones are kept for requests of the same size.
class PoolingAllocator final : public Allocator {
 public:
  PoolingAllocator() : Allocator(CPUPlace()) { pool_.reserve(kMostPooledBlocks + 1); }

  size_t pooled_bytes() const override {
    const Lock lock(mutex_);
    return pooled_bytes_;
  }

  void ReleasePool() override {
    const Lock lock(mutex_);
    while (!pool_.empty()) FreeOldest();
#ifdef __GLIBC__
    malloc_trim(0);  // Small blocks and primitives leave holes in malloc's heap.
#endif
  }

 protected:
  void* Obtain(size_t bytes) override {
    if (IsPadded(bytes)) return ObtainSmall(bytes);
    bytes = SizeClass(bytes);
    if (IsPooled(bytes)) {
      const Lock lock(mutex_);
      const auto block = std::find_if(pool_.rbegin(), pool_.rend(),
                                      [&](const FreeBlock& free) { return free.bytes == bytes; });
      if (block != pool_.rend()) {
        void* data = block->data;
        pool_.erase(std::next(block).base());
        pooled_bytes_ -= bytes;
        return data;
      }
      void* const resized = IsMapped(bytes) ? Resize(bytes) : nullptr;
      while (pooled_bytes_ > RoomBeside(bytes)) FreeOldest();
      if (resized) return resized;
    } else if (ExceedsTheMachine(counters().live_bytes + bytes)) {
      return nullptr;
    }
    if (IsMapped(bytes)) return Map(bytes);
    void* data = nullptr;
    return posix_memalign(&data, kAlignment, std::max<size_t>(bytes, 1)) == 0 ? data : nullptr;
  }

  void Release(void* data, size_t bytes) noexcept override {
    if (IsPadded(bytes)) return std::free(static_cast<void**>(data)[-1]);
    if (!IsPooled(bytes)) return std::free(data);
    bytes = SizeClass(bytes);
    const Lock lock(mutex_);
    pool_.push_back({data, bytes});
    pooled_bytes_ += bytes;
    while (pooled_bytes_ > kMostPooledBytes || pool_.size() > kMostPooledBlocks) FreeOldest();
  }

 private:
  struct FreeBlock {
    void* data;
    size_t bytes;
  };

  static bool IsPadded(size_t bytes) { return kPadsSmallBlocks && bytes < kSmallestPooled; }

  static bool IsPooled(size_t bytes) {
    return bytes >= kSmallestPooled && bytes <= kMostPooledBytes;
  }

  // In malloc's heap, large blocks of many sizes leave holes that stay resident.
  static bool IsMapped(size_t bytes) { return IsPooled(bytes) && bytes >= kSmallestMapped; }

  // Eight sizes to an octave, so that a call with a new shape finds a block in the pool too. A
  // mapped block can be resized instead, and huge pages would make a surplus resident.
  static size_t SizeClass(size_t bytes) {
    if (!IsPooled(bytes) || IsMapped(bytes)) return bytes;
    const size_t step = std::bit_floor(bytes) / 8;
    return (bytes + step - 1) / step * step;
  }

  static void* Map(size_t bytes) {
    void* data = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (data == MAP_FAILED) return nullptr;
#ifdef MADV_HUGEPAGE
    madvise(data, bytes, MADV_HUGEPAGE);  // Only a hint, for fewer page faults.
#endif
    return data;
  }

  // Blocks of other sizes give way, so that the pool adds little to the peak of the process.
  size_t RoomBeside(size_t bytes) const {
    const Counters now = counters();
    const size_t live = now.live_bytes + bytes;
    return std::max(now.peak_bytes, live) - live + kMostAbovePeak;
  }

  // Takes the mapped block that is nearest in size, whose pages need no faulting in. Null if none.
  // While the pool has room, it must be nearly of that size, as a KV cache is from token to token.
  void* Resize(size_t bytes) {
    const auto likeness = [&](const FreeBlock& free) {
      const auto [less, more] = std::minmax(free.bytes, bytes);
      return IsMapped(free.bytes) ? static_cast<double>(less) / more : 0;
    };
    const auto block = std::ranges::max_element(pool_, {}, likeness);
    const double least = pooled_bytes_ > RoomBeside(bytes) ? 0 : 0.9;
    if (block == pool_.end() || likeness(*block) <= least) return nullptr;
    void* const data = mremap(block->data, block->bytes, bytes, MREMAP_MAYMOVE);
    if (data == MAP_FAILED) return nullptr;
    pooled_bytes_ -= block->bytes;
    pool_.erase(block);
    return data;
  }

  void FreeOldest() {
    const auto [data, bytes] = pool_.front();
    IsMapped(bytes) ? static_cast<void>(munmap(data, bytes)) : std::free(data);
    pooled_bytes_ -= pool_.front().bytes;
    pool_.erase(pool_.begin());
  }

  mutable std::mutex mutex_;
  std::vector<FreeBlock> pool_;
  size_t pooled_bytes_ = 0;
};

}  // namespace

Allocator& HostAllocator() {
  // Never destroyed: tensors may be freed after static destructors have run.
  static auto* allocator = new PoolingAllocator;
  return *allocator;
}

}  // namespace phi::inline rt
