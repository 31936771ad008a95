// oneDNN promises nothing for NaN and infinities, so kernels look for them, and mend the result if
// there are any. The search is on every call's path, so it uses AVX2 where there is any.
#pragma once

#include <atomic>

#include "impl/host/vectorized.h"
#include "phi/onednn/onednn_context.h"

namespace phi::inline rt {
namespace onednn {

template <typename Predicate>
bool Scan(const float* values, int64_t count, Predicate matches) {
  // No early exit, and a flag for each of many lanes, so that no vector waits for the one before.
  constexpr int kLanes = 64;
  int flags[kLanes] = {};
  int64_t i = 0;
  for (; i + kLanes <= count; i += kLanes) {
    for (int lane = 0; lane < kLanes; ++lane) flags[lane] |= -int{matches(values[i + lane])};
  }
  int any = 0;
  for (int flag : flags) any |= flag;
  for (; i < count; ++i) any |= matches(values[i]);
  return any;
}

// Whether `matches` holds for any element of a float32 tensor without gaps.
template <typename Predicate>
bool AnyOf(const DenseTensor& x, Predicate matches) {
  std::atomic<bool> found = false;
  const float* values = x.data<float>();
  ParallelFor(x.numel(), 1, [&](int64_t begin, int64_t end) {
    const auto scan = [=](const float* first, int64_t count) {
      return Scan(first, count, matches);
    };
    if (RunVectorized(scan, values + begin, end - begin)) found = true;
  });
  return found;
}

}  // namespace onednn
}  // namespace phi::inline rt
