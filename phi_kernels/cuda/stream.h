// Each thread queues its work on a stream of its own. Usage orders those streams where they meet.
#pragma once

#include <cuda_runtime_api.h>

#include <mutex>
#include <vector>

#include "phi/core/place.h"

namespace phi::cuda {

// The backend uses one device: the first that the process can see.
inline constexpr Place kPlace{AllocationType::GPU, 0};

// Never destroyed, since tensors outlive their threads. A later thread takes it over.
class Stream {
 public:
  // Throws if the thread has made another device its current one.
  static Stream& OfThisThread();

  cudaStream_t handle() const { return handle_; }
  // What is queued on `other` from now on waits for what has been queued here.
  cudaError_t Precede(cudaStream_t other);

 private:
  Stream();

  cudaStream_t handle_ = nullptr;
  cudaEvent_t event_ = nullptr;
  std::mutex event_mutex_;
};

// The streams that have touched some memory. Its owner writes to it within the call that makes it,
// and a call in place ends its write before it returns. So a reader waits for the owner only once.
class Usage {
 public:
  explicit Usage(Stream& owner) : owner_(&owner) {}

  Stream& owner() const { return *owner_; }
  void Add(Stream& reader);
  // Makes `writer` wait for all of them. After that, its work may overwrite the memory.
  cudaError_t Precede(const Stream& writer) const;
  cudaError_t Join() const { return Precede(*owner_); }

 private:
  Stream* owner_;
  std::vector<Stream*> readers_;
};

// Waits for all streams, other libraries' too.
cudaError_t SynchronizeDevice();

}  // namespace phi::cuda
