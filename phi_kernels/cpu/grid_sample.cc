// A sample is a weighted sum of a few pixels, its taps. Each axis has 1, 2 or 4 taps around the
// point, and the sample's are their outer product. They are the same for all channels, so they are
// worked out once for a block of points. The gradient of x scatters along the same taps, and that
// of the grid gathers with one axis's weights replaced by their derivatives.
#include "phi/ops/grid_sample.h"

#include <cmath>
#include <span>

#include "phi/ops/grid_sample_grad.h"
#include "wide.h"

namespace phi {
namespace {

struct Tap {
  int64_t offset;
  double weight;
};

constexpr int64_t kPointsPerBlock = 256;
constexpr int kNoAxis = -1;

// Keys' cubic convolution at a distance of at most 1 and from 1 to 2, and their derivatives.
constexpr double kA = -0.75;
double Near(double d) { return ((kA + 2) * d - (kA + 3)) * d * d + 1; }
double Far(double d) { return ((kA * d - 5 * kA) * d + 8 * kA) * d - 4 * kA; }
double NearSlope(double d) { return (3 * (kA + 2) * d - 2 * (kA + 3)) * d; }
double FarSlope(double d) { return (3 * kA * d - 10 * kA) * d + 8 * kA; }

// The taps of a block of points, as offsets within one channel of `image`.
template <typename T>
class Sampler {
 public:
  Sampler(const DenseTensor& image, const std::string& mode, const std::string& padding_mode,
          bool align_corners)
      : image_(image),
        axes_(image.rank() - 2),
        width_(mode == "nearest" ? 1 : (mode == "bilinear" ? 2 : 4)),
        most_taps_(width_ * width_ * (axes_ == 3 ? width_ : 1)),
        zeros_(padding_mode == "zeros"),
        reflects_(padding_mode == "reflection"),
        align_corners_(align_corners) {}

  int64_t cost_per_channel() const { return 2 * most_taps_; }

  // With `slope_axis`, the weights are their derivatives by that coordinate.
  void Locate(const T* points, int64_t count, int slope_axis = kNoAxis) {
    taps_.resize(count * most_taps_);
    const auto locate = [&]<int kWidth>() {
      for (int64_t i = 0; i < count; ++i) {
        Tap* const taps = &taps_[i * most_taps_];
        counts_[i] = axes_ == 2 ? PointTaps<kWidth, 2>(points + i * 2, slope_axis, taps)
                                : PointTaps<kWidth, 3>(points + i * 3, slope_axis, taps);
      }
    };
    if (width_ == 1) locate.template operator()<1>();
    if (width_ == 2) locate.template operator()<2>();
    if (width_ == 4) locate.template operator()<4>();
  }

  std::span<const Tap> operator[](int64_t i) const { return {&taps_[i * most_taps_], counts_[i]}; }

  double Sample(int64_t i, const T* channel) const {
    double sum = Identity(i);
    for (const Tap& tap : (*this)[i]) sum += tap.weight * channel[tap.offset];
    return sum;
  }

  // What a sum starts from. Only -0 leaves a sampled -0 as it is.
  double Identity(int64_t i) const { return counts_[i] ? -0.0 : 0.0; }

 private:
  template <int kWidth, int kAxes>
  int PointTaps(const T* point, int slope_axis, Tap* taps) const {
    Tap along[3][kWidth] = {};
    int widths[3] = {1, 1, 1};
    along[2][0].weight = 1;
    for (int axis = 0; axis < kAxes; ++axis) {
      if (std::isnan(point[axis]) || (reflects_ && std::isinf(point[axis]))) {
        taps[0] = {0, NAN};
        return 1;
      }
      widths[axis] =
          AxisTaps<kWidth>(kAxes + 1 - axis, point[axis], axis == slope_axis, along[axis]);
    }
    int count = 0;
    for (int k = 0; k < (kAxes == 3 ? widths[2] : 1); ++k) {
      for (int j = 0; j < kWidth && j < widths[1]; ++j) {
        for (int i = 0; i < kWidth && i < widths[0]; ++i) {
          const Tap &x = along[0][i], &y = along[1][j], &z = along[2][k];
          taps[count++] = {x.offset + y.offset + z.offset, x.weight * (y.weight * z.weight)};
        }
      }
    }
    return count;
  }

  // Taps that fall on zeros are left out.
  template <int kWidth>
  [[gnu::always_inline]] int AxisTaps(int axis, T coordinate, bool slopes, Tap* taps) const {
    const int64_t size = image_.dims()[axis];
    const int64_t extent = size - align_corners_, period = std::max<int64_t>(2 * extent, 1);
    // The mirror images of the axis repeat after 4 units of the grid.
    if (reflects_ && std::abs(coordinate) > 4) coordinate = std::fmod(coordinate, T{4});
    const double scale = extent / 2.0, shift = align_corners_ ? 0 : 0.5;
    // Ties are decided in the grid's own precision, as the frameworks decide them.
    double position =
        kWidth == 1 ? (coordinate + 1) * T(scale) - T(shift) : (coordinate + 1.0) * scale - shift;
    if (extent == 0) position = 0;
    // Further out all taps are padding, and an index might not fit an integer.
    if (!reflects_) position = std::clamp(position, -3.0, size + 2.0);
    if (reflects_ && kWidth == 1)
      position = std::abs(std::remainder(position + shift, period)) - shift;

    int64_t first = position;
    first -= first > position;
    const double t = position - first;
    double weights[4];
    if (kWidth == 1) {
      first += t > 0.5 || (t == 0.5 && first % 2);
      weights[0] = !slopes;
    } else if (kWidth == 2) {
      weights[0] = slopes ? -scale : 1 - t;
      weights[1] = slopes ? scale : t;
    } else {
      --first;
      weights[0] = slopes ? scale * FarSlope(1 + t) : Far(1 + t);
      weights[1] = slopes ? scale * NearSlope(t) : Near(t);
      weights[2] = slopes ? -scale * NearSlope(1 - t) : Near(1 - t);
      weights[3] = slopes ? -scale * FarSlope(2 - t) : Far(2 - t);
    }

    int count = 0;
    for (int i = 0; i < kWidth; ++i) {
      int64_t index = first + i;
      if (index < 0 || index >= size) {
        if (zeros_) continue;
        if (reflects_) {
          index = (index % period + period) % period;
          if (index >= size) index = period - index - !align_corners_;
        }
        index = std::clamp<int64_t>(index, 0, size - 1);
      }
      taps[count++] = {index * image_.strides()[axis], weights[i]};
    }
    return count;
  }

  const DenseTensor& image_;
  const int axes_, width_, most_taps_;
  const bool zeros_, reflects_, align_corners_;
  std::vector<Tap> taps_;
  size_t counts_[kPointsPerBlock];
};

// A row-major grid, cut into blocks of one sample's points.
template <typename T>
struct Points {
  struct Block {
    int64_t sample, first, count;
    const T* coordinates;
  };

  explicit Points(const DenseTensor& row_major)
      : grid(row_major),
        axes(grid.rank() - 2),
        per_sample(product(grid.dims().Slice(1, axes + 1))),
        blocks_per_sample((per_sample + kPointsPerBlock - 1) / kPointsPerBlock),
        blocks(grid.dims()[0] * blocks_per_sample) {}

  Block operator[](int64_t block) const {
    const int64_t sample = block / blocks_per_sample;
    const int64_t first = block % blocks_per_sample * kPointsPerBlock;
    return {sample, first, std::min(kPointsPerBlock, per_sample - first),
            grid.data<T>() + (sample * per_sample + first) * axes};
  }

  // Finding a point's taps costs about as much as eight channels.
  int64_t BlockCost(const Sampler<T>& sampler, int64_t channels) const {
    return std::min(kPointsPerBlock, per_sample) * sampler.cost_per_channel() * (channels + 8);
  }

  const DenseTensor grid;
  const int axes;
  const int64_t per_sample, blocks_per_sample, blocks;
};

template <typename T>
void ScatterToImage(const Sampler<T>& prototype, const Points<T>& points, const T* out_grad,
                    DenseTensor& x_grad) {
  const int64_t channels = x_grad.dims()[1], pixels = x_grad.strides()[1];
  const int64_t cost = points.per_sample * prototype.cost_per_channel();
  // A thread owns whole channels, so none adds to another's pixels.
  ParallelFor(x_grad.dims()[0] * channels, cost, [&](int64_t begin, int64_t end) {
    Sampler<T> sampler = prototype;
    const int64_t last = ((end - 1) / channels + 1) * points.blocks_per_sample;
    for (int64_t b = begin / channels * points.blocks_per_sample; b < last; ++b) {
      const auto [sample, first, count, coordinates] = points[b];
      sampler.Locate(coordinates, count);
      const int64_t stop = std::min(end, (sample + 1) * channels);
      for (int64_t plane = std::max(begin, sample * channels); plane < stop; ++plane) {
        const T* dy = out_grad + plane * points.per_sample + first;
        double* dx = x_grad.data<double>() + plane * pixels;
        for (int64_t i = 0; i < count; ++i) {
          for (const Tap& tap : sampler[i]) {
            // A point that is nowhere has read no pixel.
            if (!std::isnan(tap.weight)) dx[tap.offset] += tap.weight * dy[i];
          }
        }
      }
    }
  });
}

template <typename T>
void GatherToGrid(const Sampler<T>& prototype, const Points<T>& points, const DenseTensor& x,
                  const T* out_grad, T* grid_grad) {
  const int64_t channels = x.dims()[1], cost = points.axes * points.BlockCost(prototype, channels);
  ParallelFor(points.blocks, cost, [&](int64_t begin, int64_t end) {
    Sampler<T> sampler = prototype;
    for (int64_t b = begin; b < end; ++b) {
      const auto [sample, first, count, coordinates] = points[b];
      T* grad = grid_grad + (sample * points.per_sample + first) * points.axes;
      for (int axis = 0; axis < points.axes; ++axis) {
        sampler.Locate(coordinates, count, axis);
        double sums[kPointsPerBlock] = {};
        for (int64_t c = 0; c < channels; ++c) {
          const T* channel = x.data<T>() + sample * x.strides()[0] + c * x.strides()[1];
          const T* dy = out_grad + (sample * channels + c) * points.per_sample + first;
          for (int64_t i = 0; i < count; ++i) sums[i] += dy[i] * sampler.Sample(i, channel);
        }
        for (int64_t i = 0; i < count; ++i) grad[i * points.axes + axis] = sums[i];
      }
    }
  });
}

}  // namespace

template <typename T, typename Context>
void GridSampleKernel(const Context& dev_ctx, const DenseTensor& x, const DenseTensor& grid,
                      const std::string& mode, const std::string& padding_mode, bool align_corners,
                      DenseTensor* out) {
  const Points<T> points(RowMajor(dev_ctx, grid));
  const Sampler<T> prototype(x, mode, padding_mode, align_corners);
  const int64_t channels = x.dims()[1];
  const bool channels_last = channels > 1 && x.strides()[1] == 1 && !x.is_contiguous();
  *out = dev_ctx.Empty(*out, channels_last ? ChannelsLastOrder(x.rank()) : DDim::Axes(x.rank()));
  T* const results = out->data<T>();
  ParallelFor(points.blocks, points.BlockCost(prototype, channels),
              [&](int64_t begin, int64_t end) {
                Sampler<T> sampler = prototype;
                std::vector<double> sums(channels_last ? channels : 0);
                for (int64_t b = begin; b < end; ++b) {
                  const auto [sample, first, count, coordinates] = points[b];
                  sampler.Locate(coordinates, count);
                  const T* image = x.data<T>() + sample * x.strides()[0];
                  T* result = results + sample * channels * points.per_sample;
                  if (channels_last) {
                    for (int64_t i = 0; i < count; ++i) {
                      std::ranges::fill(sums, sampler.Identity(i));
                      for (const auto [offset, weight] : sampler[i]) {
                        for (int64_t c = 0; c < channels; ++c)
                          sums[c] += weight * image[offset + c];
                      }
                      std::ranges::copy(sums, result + (first + i) * channels);
                    }
                    continue;
                  }
                  for (int64_t c = 0; c < channels; ++c) {
                    const T* channel = image + c * x.strides()[1];
                    T* row = result + c * points.per_sample + first;
                    for (int64_t i = 0; i < count; ++i) row[i] = sampler.Sample(i, channel);
                  }
                }
              });
}

template <typename T, typename Context>
void GridSampleGradKernel(const Context& dev_ctx, const DenseTensor& x, const DenseTensor& grid,
                          const DenseTensor& out_grad, const std::string& mode,
                          const std::string& padding_mode, bool align_corners, DenseTensor* x_grad,
                          DenseTensor* grid_grad) {
  if (out_grad.numel() == 0) {
    for (DenseTensor* grad : {x_grad, grid_grad}) {
      if (grad) *grad = Full(dev_ctx, *grad, 0);
    }
    return;
  }
  const Points<T> points(RowMajor(dev_ctx, grid));
  const DenseTensor dy = RowMajor(dev_ctx, out_grad);
  if (x_grad) {
    DenseTensor wide = WideZeros(dev_ctx, x.dims());
    ScatterToImage<T>({wide, mode, padding_mode, align_corners}, points, dy.data<T>(), wide);
    *x_grad = Narrow(dev_ctx, wide, x.dtype());
  }
  if (grid_grad) {
    GatherToGrid<T>({x, mode, padding_mode, align_corners}, points, x, dy.data<T>(),
                    dev_ctx.template Alloc<T>(grid_grad));
  }
}

}  // namespace phi

PD_REGISTER_KERNEL(grid_sample, CPU, STRIDED, phi::GridSampleKernel, float, double) {}
PD_REGISTER_KERNEL(grid_sample_grad, CPU, STRIDED, phi::GridSampleGradKernel, float, double) {}
