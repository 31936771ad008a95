#pragma once

#include <cmath>
#include <numbers>

#include "phi/core/random.h"
#include "phi/ops/gaussian.h"

namespace phi {

// The Box-Muller transform: two uniform numbers give a radius and an angle, and the coordinates of
// that point are two normal numbers.
template <typename T, typename Context>
void GaussianKernel(const Context& dev_ctx, const IntArray& /*shape*/, double mean,
                    double deviation, int seed, DataType /*dtype*/, DenseTensor* out) {
  T* values = dev_ctx.template Alloc<T>(out);
  const int64_t count = out->numel();
  const RandomStream stream(seed);
  // In (0, 1], so that the logarithm is finite.
  const auto fraction = [stream](int64_t index) { return stream.FractionAt(index) + 0x1p-53; };
  ParallelFor((count + 1) / 2, 100, [=](int64_t begin, int64_t end) {
    for (int64_t i = 2 * begin; i < 2 * end; i += 2) {
      const double radius = deviation * std::sqrt(-2 * std::log(fraction(i)));
      const double angle = 2 * std::numbers::pi * fraction(i + 1);
      values[i] = static_cast<T>(mean + radius * std::cos(angle));
      if (i + 1 < count) values[i + 1] = static_cast<T>(mean + radius * std::sin(angle));
    }
  });
}

}  // namespace phi
