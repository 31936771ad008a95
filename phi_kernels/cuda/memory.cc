#include "memory.h"

#include <algorithm>
#include <bit>
#include <cstdlib>

#include "check.h"
#include "lock.h"

namespace phi::cuda {
namespace {

constexpr size_t kSmallestStep = 512;
constexpr size_t kSizesPerDoubling = 8;

class BorrowedStorage final : public Storage {
 public:
  BorrowedStorage(std::shared_ptr<Storage> foreign, Stream& stream)
      : Storage(foreign->data(), kPlace, foreign->writable()),
        usage(stream),
        foreign_(std::move(foreign)) {}

  // Its owner may reuse it at once, on a stream that we do not know.
  ~BorrowedStorage() override {
    if (Succeeded(usage.Join())) Succeeded(cudaStreamSynchronize(usage.owner().handle()));
  }

  Usage usage;

 private:
  std::shared_ptr<Storage> foreign_;
};

// Without the cache, each tensor has an allocation of its exact size, which memory checkers need.
bool CachingIsOn() {
  const char* setting = std::getenv("PHI_CUDA_CACHING");
  return !setting || std::string_view(setting) != "0";
}

}  // namespace

CachingAllocator::CachingAllocator() : Allocator(kPlace), caches_(CachingIsOn()) {}

CachingAllocator& CachingAllocator::Instance() {
  static auto* allocator = new CachingAllocator;
  return *allocator;
}

void CachingAllocator::Use(Storage& storage, Stream& stream) {
  const Lock lock(mutex_);
  if (auto* borrowed = dynamic_cast<BorrowedStorage*>(&storage)) return borrowed->usage.Add(stream);
  if (const auto found = live_.find(storage.data()); found != live_.end()) {
    found->second.usage.Add(stream);
  }
}

void CachingAllocator::Overwrite(Storage& storage, Stream& stream) {
  if (!dynamic_cast<BorrowedStorage*>(&storage)) {
    const Lock lock(mutex_);
    const auto found = live_.find(storage.data());
    if (found != live_.end() && !found->second.lent) {
      return PHI_CUDA_CHECK(found->second.usage.Precede(stream));
    }
  }
  PHI_CUDA_CHECK(SynchronizeDevice());  // Shared memory has readers that we do not know.
}

void CachingAllocator::MarkLent(const Storage& storage) {
  const Lock lock(mutex_);
  if (const auto found = live_.find(storage.data()); found != live_.end())
    found->second.lent = true;
}

std::shared_ptr<Storage> CachingAllocator::Borrow(std::shared_ptr<Storage> foreign,
                                                  Stream& stream) {
  return std::make_shared<BorrowedStorage>(std::move(foreign), stream);
}

size_t CachingAllocator::BlockSize(size_t bytes) const {
  bytes = std::max<size_t>(bytes, 1);
  if (!caches_) return bytes;
  const size_t step = std::max(kSmallestStep, std::bit_floor(bytes) / kSizesPerDoubling);
  return (bytes + step - 1) / step * step;
}

void* CachingAllocator::Obtain(size_t bytes) {
  const size_t size = BlockSize(bytes);
  Stream& stream = Stream::OfThisThread();
  const Lock lock(mutex_);
  void* data;
  if (const auto found = pool_.find({&stream, size}); found != pool_.end()) {
    data = found->second;
    pool_.erase(found);
    pooled_bytes_ -= size;
  } else if (const cudaError_t status = cudaMalloc(&data, size); !Succeeded(status)) {
    if (status != cudaErrorMemoryAllocation) Check(status, "cudaMalloc");
    return nullptr;
  }
  live_.emplace(data, Live{Usage(stream)});
  return data;
}

// If a call fails here, the block is dropped rather than reused too early.
void CachingAllocator::Release(void* data, size_t bytes) noexcept {
  const Live block = [&] {
    const Lock lock(mutex_);
    return std::move(live_.extract(data).mapped());
  }();
  if (!Succeeded(block.lent || !caches_ ? SynchronizeDevice() : block.usage.Join())) return;
  if (!caches_) {
    Succeeded(cudaFree(data));
    return;
  }
  const Lock lock(mutex_);
  pool_.emplace(std::pair(&block.usage.owner(), BlockSize(bytes)), data);
  pooled_bytes_ += BlockSize(bytes);
}

void CachingAllocator::ReleasePool() {
  const Lock lock(mutex_);
  if (!pool_.empty()) PHI_CUDA_CHECK(SynchronizeDevice());
  while (!pool_.empty()) {
    const auto block = pool_.extract(pool_.begin());
    pooled_bytes_ -= block.key().second;
    PHI_CUDA_CHECK(cudaFree(block.mapped()));
  }
}

}  // namespace phi::cuda
