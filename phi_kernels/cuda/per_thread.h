#pragma once

#include <vector>

#include "lock.h"

namespace phi::cuda {

// The calling thread's own value: one that an ended thread has left, or else `make()`. None is
// destroyed, since that would wait for the device, and at exit would race with CUDA's own teardown.
template <typename Make>
auto PerThread(Make make) {
  using Value = decltype(make());
  struct Pool {
    std::mutex mutex;
    std::vector<Value> idle;
  };
  static Pool& pool = *new Pool;
  struct Lease {
    Value value = nullptr;
    ~Lease() {
      const Lock lock(pool.mutex);
      if (value) pool.idle.push_back(value);
    }
  };
  thread_local Lease lease;
  if (!lease.value) {
    const Lock lock(pool.mutex);
    if (pool.idle.empty()) pool.idle.push_back(make());
    lease.value = pool.idle.back();
    pool.idle.pop_back();
  }
  return lease.value;
}

}  // namespace phi::cuda
