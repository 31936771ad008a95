#pragma once

#include <atomic>
#include <cstddef>
#include <memory>

#include "phi/core/storage.h"

namespace phi::inline rt {

class PHI_API Allocator {
 public:
  struct Counters {
    size_t live_bytes, peak_bytes, allocations;
  };

  // An allocator must outlive every storage that it made.
  explicit Allocator(Place place) : place_(place) {}
  virtual ~Allocator();

  // Aligned to 64 bytes. Throws kOutOfMemory.
  virtual std::shared_ptr<Storage> Allocate(size_t bytes);

  Place place() const { return place_; }
  Counters counters() const { return {live_bytes_, peak_bytes_, allocations_}; }

  // Freed memory that is held for reuse.
  virtual size_t pooled_bytes() const { return 0; }
  virtual void ReleasePool() {}

 protected:
  // Null if there is no room.
  virtual void* Obtain(size_t bytes) = 0;
  virtual void Release(void* data, size_t bytes) noexcept = 0;

 private:
  class Block;

  Place place_;
  std::atomic<size_t> live_bytes_{0}, peak_bytes_{0}, allocations_{0};
};

PHI_API Allocator& HostAllocator();

}  // namespace phi::inline rt
