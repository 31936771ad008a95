#pragma once

#include <mutex>

#include "phi/core/threading.h"

namespace phi::inline rt {

// Locks a mutex in such a way that no forked child finds it locked.
class Lock {
 public:
  explicit Lock(std::mutex& mutex) : lock_(mutex) {}

 private:
  ForkGuard fork_guard_;
  std::lock_guard<std::mutex> lock_;
};

}  // namespace phi::inline rt
