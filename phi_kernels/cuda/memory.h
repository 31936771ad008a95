#pragma once

#include <map>
#include <memory>
#include <unordered_map>
#include <utility>

#include "phi/core/allocator.h"
#include "stream.h"

namespace phi::cuda {

// Keeps freed blocks, since cudaMalloc is slow and cudaFree waits for the device. A block goes back
// to the stream that allocated it, where new work is in order behind the old without any waiting.
class CachingAllocator final : public Allocator {
 public:
  static CachingAllocator& Instance();

  // Call this before queueing work that reads `storage` on `stream`.
  void Use(Storage& storage, Stream& stream);
  // And then this, before work that writes to it, unless the same call has allocated it.
  void Overwrite(Storage& storage, Stream& stream);
  // Streams that we do not know may read it from now on.
  void MarkLent(const Storage& storage);
  // Another library's memory, which is ready on `stream`. It goes back once our work on it is done.
  std::shared_ptr<Storage> Borrow(std::shared_ptr<Storage> foreign, Stream& stream);

  size_t pooled_bytes() const override { return pooled_bytes_; }
  void ReleasePool() override;

 private:
  struct Live {
    Usage usage;
    bool lent = false;
  };

  CachingAllocator();
  size_t BlockSize(size_t bytes) const;
  void* Obtain(size_t bytes) override;
  void Release(void* data, size_t bytes) noexcept override;

  const bool caches_;
  std::mutex mutex_;
  std::unordered_map<void*, Live> live_;
  std::multimap<std::pair<Stream*, size_t>, void*> pool_;
  std::atomic<size_t> pooled_bytes_{0};
};

}  // namespace phi::cuda
