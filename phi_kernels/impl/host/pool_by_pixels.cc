#include "impl/host/pool_by_pixels.h"

#include <cstring>

#include "impl/host/conversions.h"
#include "impl/host/rescaling.h"
#include "impl/host/simd.h"

namespace phi::inline rt {
namespace {

// Walks the windows of the result's pixels, in order.
class Windows {
 public:
  Windows(const PoolGeometry& g, int64_t position) : g_(g), first_axis_(3 - g.spatial_rank()) {
    for (int axis = 2; axis >= first_axis_; --axis) {
      const int own = axis - first_axis_;
      indices_[axis] = position % g.output[own + 2];
      spans_[axis] = g.WindowAt(own, indices_[axis]);
      steps_[axis] = std::exchange(sample_size_, sample_size_ * g.input[own + 2]);
      position /= g.output[own + 2];
    }
    sample_ = position;
  }

  void Advance() {
    for (int axis = 2; axis >= first_axis_; --axis) {
      const int own = axis - first_axis_;
      if (++indices_[axis] == g_.output[own + 2]) indices_[axis] = 0;
      spans_[axis] = g_.WindowAt(own, indices_[axis]);
      if (indices_[axis] > 0) return;
    }
    ++sample_;
  }

  // Calls `fold(offset)` for each real pixel of the window.
  template <typename Fold>
  void ForEachPixel(Fold fold) const {
    for (int64_t i = spans_[0].begin; i < spans_[0].end; ++i) {
      for (int64_t j = spans_[1].begin; j < spans_[1].end; ++j) {
        const int64_t row = sample_ * sample_size_ + i * steps_[0] + j * steps_[1];
        for (int64_t k = spans_[2].begin; k < spans_[2].end; ++k) fold(row + k * steps_[2]);
      }
    }
  }

  double Divisor() const {
    return static_cast<double>(spans_[0].divisor) * spans_[1].divisor * spans_[2].divisor;
  }

 private:
  const PoolGeometry& g_;
  const int first_axis_;
  PoolGeometry::Window spans_[3] = {{0, 1, 1}, {0, 1, 1}, {0, 1, 1}};
  int64_t indices_[3] = {}, steps_[3] = {}, sample_size_ = g_.input[1], sample_;
};

// Every CPU has a maximum of these, and wider ones would only wait for memory.
using Bytes = uint8_t __attribute__((vector_size(16)));

// A window's maxima for kCount Units of channels. Flipping an int8's sign bit orders it as a uint8.
template <typename T, typename Unit, int kCount>
void KeepLargest(const Windows& window, const T* x, T* out) {
  constexpr uint8_t kFlip = std::is_signed_v<T> ? 0x80 : 0;
  Unit maxima[kCount] = {};
  window.ForEachPixel([&](int64_t offset) {
    for (int i = 0; i < kCount; ++i) {
      Unit values;
      std::memcpy(&values, x + offset + i * sizeof(Unit), sizeof(Unit));
      values ^= kFlip;
      const Unit so_far = maxima[i];
      maxima[i] = so_far > values ? so_far : values;
    }
  });
  for (int i = 0; i < kCount; ++i) {
    const Unit values = maxima[i] ^ kFlip;
    std::memcpy(out + i * sizeof(Unit), &values, sizeof(Unit));
  }
}

template <typename T>
void Maxima(const PoolGeometry& g, const T* x, simd::Range positions, T* out) {
  constexpr int64_t kWidth = sizeof(Bytes);
  const int64_t channels = g.input[1];
  Windows window(g, positions.begin);
  for (int64_t position = positions.begin; position < positions.end; ++position, window.Advance()) {
    T* const pixel = out + position * channels;
    int64_t c = 0;
    for (; c + 4 * kWidth <= channels; c += 4 * kWidth) {
      KeepLargest<T, Bytes, 4>(window, x + c, pixel + c);
    }
    for (; c < channels && channels >= kWidth; c += kWidth) {
      c = std::min(c, channels - kWidth);
      KeepLargest<T, Bytes, 1>(window, x + c, pixel + c);
    }
    for (; c < channels; ++c) KeepLargest<T, uint8_t, 1>(window, x + c, pixel + c);
  }
}

template <typename T>
void PoolPixels(const PoolGeometry& g, simd::AddPixel<T> add, const T* x, const Regridding* grids,
                simd::Range positions, DenseTensor& out) {
  if constexpr (std::is_integral_v<T>) {
    if (g.is_max) return Maxima(g, x, positions, out.data<T>());
  }
  const int64_t channels = g.input[1];
  std::vector<double> sums(channels);
  Windows window(g, positions.begin);
  for (int64_t position = positions.begin; position < positions.end; ++position, window.Advance()) {
    std::ranges::fill(sums, 0);
    double count = 0;
    window.ForEachPixel([&](int64_t offset) {
      add(x + offset, sums.data(), channels);
      ++count;
    });
    const double divisor = std::max(window.Divisor(), 1.0);
    if (grids) {
      const auto [from, to] = *grids;
      for (double& sum : sums) sum = to.Nearest((sum - count * from.zero) * from.step() / divisor);
    } else {
      simd::BestLoops().reduction->divide(sums.data(), channels, divisor);
    }
    StoreDoubles(sums.data(), position * channels, channels, out);
  }
}

}  // namespace

DenseTensor PoolByPixels(const DeviceContext& dev_ctx, const PoolGeometry& g, const DenseTensor& x,
                         const Regridding* grids) {
  DenseTensor result =
      dev_ctx.Empty({grids ? grids->to.dtype : x.dtype(), g.output}, ChannelsLastOrder(x.rank()));
  if (result.numel() == 0) return result;
  const int64_t pixels = result.numel() / g.output[1];
  const simd::ReductionLoops& loops = *simd::BestLoops().reduction;
  ParallelFor(pixels, x.numel() / pixels + g.output[1], [&](int64_t begin, int64_t end) {
    if (x.dtype() == DataType::INT8) {
      PoolPixels(g, loops.add_int8_pixel, x.data<int8_t>(), grids, {begin, end}, result);
    } else if (x.dtype() == DataType::UINT8) {
      PoolPixels(g, loops.add_uint8_pixel, x.data<uint8_t>(), grids, {begin, end}, result);
    } else {
      PoolPixels(g, loops.add_float_pixel, x.data<float>(), grids, {begin, end}, result);
    }
  });
  return result;
}

}  // namespace phi::inline rt
