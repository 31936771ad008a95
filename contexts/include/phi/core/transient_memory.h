#pragma once

#include "phi/core/allocator.h"

namespace phi::inline rt {

// An allocator is also this if its memory is meant to come back soon, as an arena's is.
class PHI_API TransientMemory {
 public:
  // Serves what a kernel keeps beyond its call, such as packed weights.
  virtual Allocator& lasting() = 0;

 protected:
  ~TransientMemory() = default;
};

inline Allocator& LastingAllocator(Allocator& allocator) {
  auto* const transient = dynamic_cast<TransientMemory*>(&allocator);
  return transient ? transient->lasting() : allocator;
}

}  // namespace phi::inline rt
