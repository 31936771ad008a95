#include "impl/host/pool_by_pixels.h"

#include "impl/host/conversions.h"
#include "impl/host/simd.h"

namespace phi::inline rt {
namespace {

// Calls `fold(pixel)` with the channels of each real element of a window, and returns its divisor.
template <typename T, typename Fold>
double FoldWindow(const PoolGeometry& g, const T* x, int64_t position, Fold fold) {
  PoolGeometry::Window spans[3] = {{0, 1, 1}, {0, 1, 1}, {0, 1, 1}};
  int64_t steps[3] = {}, step = g.input[1];
  for (int axis = g.spatial_rank() - 1; axis >= 0; --axis) {
    spans[axis] = g.WindowAt(axis, position % g.output[axis + 2]);
    steps[axis] = std::exchange(step, step * g.input[axis + 2]);
    position /= g.output[axis + 2];
  }
  for (int64_t i = spans[0].begin; i < spans[0].end; ++i) {
    for (int64_t j = spans[1].begin; j < spans[1].end; ++j) {
      for (int64_t k = spans[2].begin; k < spans[2].end; ++k) {
        fold(x + position * step + i * steps[0] + j * steps[1] + k * steps[2]);
      }
    }
  }
  return static_cast<double>(spans[0].divisor) * spans[1].divisor * spans[2].divisor;
}

template <typename T>
void PoolPixels(const PoolGeometry& g, const simd::PixelFolds<T>& folds, const T* x, int64_t begin,
                int64_t end, DenseTensor& out) {
  const int64_t channels = g.input[1];
  std::vector<double> sums(g.is_max ? 0 : channels);
  for (int64_t position = begin; position < end; ++position) {
    if (g.is_max) {
      T* maxima = out.data<T>() + position * channels;
      std::fill_n(maxima, channels, std::numeric_limits<T>::lowest());
      FoldWindow(g, x, position,
                 [&](const T* pixel) { folds.keep_larger(pixel, maxima, channels); });
    } else {
      std::ranges::fill(sums, 0);
      const double divisor = FoldWindow(
          g, x, position, [&](const T* pixel) { folds.add(pixel, sums.data(), channels); });
      if (divisor > 0) simd::BestLoops().reduction->divide(sums.data(), channels, divisor);
      StoreDoubles(sums.data(), position * channels, channels, out);
    }
  }
}

}  // namespace

DenseTensor PoolByPixels(const DeviceContext& dev_ctx, const PoolGeometry& g,
                         const DenseTensor& x) {
  DenseTensor result = dev_ctx.Empty({x.dtype(), g.output}, ChannelsLastOrder(x.rank()));
  const int64_t pixels = result.numel() / g.output[1];
  const simd::ReductionLoops& loops = *simd::BestLoops().reduction;
  ParallelFor(pixels, x.numel() / pixels + g.output[1], [&](int64_t begin, int64_t end) {
    if (x.dtype() == DataType::INT8) {
      PoolPixels(g, loops.int8_pixels, x.data<int8_t>(), begin, end, result);
    } else if (x.dtype() == DataType::UINT8) {
      PoolPixels(g, loops.uint8_pixels, x.data<uint8_t>(), begin, end, result);
    } else {
      PoolPixels(g, loops.float_pixels, x.data<float>(), begin, end, result);
    }
  });
  return result;
}

}  // namespace phi::inline rt
