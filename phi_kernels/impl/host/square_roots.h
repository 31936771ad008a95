#pragma once

#include <cmath>
#include <cstdint>
#include <type_traits>

#ifdef __SSE__
#include <xmmintrin.h>
#endif

namespace phi {

// The compiler does not vectorise std::sqrt, which may set errno.
template <typename T>
void SquareRoots(const T* values, int64_t count, T* roots) {
  int64_t done = 0;
#ifdef __SSE__
  if constexpr (std::is_same_v<T, float>) {
    for (; done + 4 <= count; done += 4) {
      _mm_storeu_ps(roots + done, _mm_sqrt_ps(_mm_loadu_ps(values + done)));
    }
  }
#endif
  for (; done < count; ++done) roots[done] = std::sqrt(values[done]);
}

}  // namespace phi
