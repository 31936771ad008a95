#include <algorithm>
#include <cmath>

#include "phi/core/kernel_registry.h"
#include "phi/ops/det.h"

namespace phi {
namespace {

// Gaussian elimination, with the largest element of each column as its pivot. The product of the
// pivots keeps its exponent apart, since a part of it may overflow where the whole does not.
double Determinant(std::vector<double> matrix, int64_t size) {
  if (std::ranges::any_of(matrix, [](double value) { return std::isnan(value); })) return NAN;
  const auto row = [&](int64_t i) { return matrix.data() + i * size; };
  double fraction = 1;
  int exponent = 0;
  for (int64_t k = 0; k < size; ++k) {
    int64_t pivot = k;
    for (int64_t i = k + 1; i < size; ++i) {
      if (std::abs(row(i)[k]) > std::abs(row(pivot)[k])) pivot = i;
    }
    if (row(pivot)[k] == 0) return 0;
    if (pivot != k) std::swap_ranges(row(k), row(k + 1), row(pivot));
    int more = 0;
    fraction = std::frexp(fraction * (pivot == k ? row(k)[k] : -row(k)[k]), &more);
    exponent += more;
    for (int64_t i = k + 1; i < size; ++i) {
      const double factor = row(i)[k] / row(k)[k];
      for (int64_t j = k + 1; j < size; ++j) row(i)[j] -= factor * row(k)[j];
    }
  }
  return std::ldexp(fraction, exponent);
}

}  // namespace

template <typename T, typename Context>
void DetKernel(const Context& dev_ctx, const DenseTensor& x, DenseTensor* out) {
  T* const result = dev_ctx.template Alloc<T>(out);
  const int64_t size = x.dims()[x.rank() - 1], each = size * size;
  ParallelFor(out->numel(), each, [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) {
      result[i] = Determinant({x.data<T>() + i * each, x.data<T>() + (i + 1) * each}, size);
    }
  });
}

}  // namespace phi

PD_REGISTER_KERNEL(det, CPU, ALL_LAYOUT, phi::DetKernel, float, double) {}
