#include "phi/core/allocator.h"

namespace phi::inline rt {

class Allocator::Block final : public Storage {
 public:
  Block(Allocator& owner, size_t bytes)
      : Storage(ObtainOrThrow(owner, bytes), owner.place(), true), owner_(owner), bytes_(bytes) {
    owner.allocations_.fetch_add(1, std::memory_order_relaxed);
    const size_t live = owner.live_bytes_.fetch_add(bytes, std::memory_order_relaxed) + bytes;
    size_t peak = owner.peak_bytes_.load(std::memory_order_relaxed);
    while (live > peak && !owner.peak_bytes_.compare_exchange_weak(peak, live)) {
    }
  }

  ~Block() override {
    owner_.live_bytes_.fetch_sub(bytes_, std::memory_order_relaxed);
    owner_.Release(data(), bytes_);
  }

 private:
  static void* ObtainOrThrow(Allocator& owner, size_t bytes) {
    if (void* data = owner.Obtain(bytes)) return data;
    owner.ReleasePool();
    if (void* data = owner.Obtain(bytes)) return data;
    Throw(ErrorCode::kOutOfMemory, "cannot allocate ", bytes, " bytes on ", owner.place());
  }

  Allocator& owner_;
  size_t bytes_;
};

Allocator::~Allocator() = default;

std::shared_ptr<Storage> Allocator::Allocate(size_t bytes) {
  return std::make_shared<Block>(*this, bytes);
}

}  // namespace phi::inline rt
