#pragma once

#include <mutex>

#include "phi/core/threading.h"

namespace phi::cuda {

// No forked child finds the mutex locked.
class Lock {
 public:
  explicit Lock(std::mutex& mutex) : lock_(mutex) {}

 private:
  ForkGuard fork_guard_;
  std::lock_guard<std::mutex> lock_;
};

}  // namespace phi::cuda
