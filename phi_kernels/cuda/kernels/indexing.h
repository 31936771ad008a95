// How device code finds elements. Host code fills these in, and kernels take them by value.
#pragma once

#include <cuda_runtime_api.h>

#include <cstdint>

namespace phi::cuda {

enum class Element : uint8_t {
  kBool,
  kUInt8,
  kInt8,
  kInt16,
  kInt32,
  kInt64,
  kFloat16,
  kBFloat16,
  kFloat32,
  kFloat64,
};

struct Buffer {
  void* data = nullptr;
  Element type = Element::kFloat32;
};

__host__ __device__ constexpr int64_t CeilDiv(int64_t a, int64_t b) { return (a + b - 1) / b; }
__host__ __device__ constexpr int64_t Min(int64_t a, int64_t b) { return a < b ? a : b; }
__host__ __device__ constexpr int64_t Max(int64_t a, int64_t b) { return a < b ? b : a; }

// A GPU has no divider. Below 2^31 this multiplies instead, and only above does it divide in 64
// bits, so one kernel serves tensors of every size.
class Divisor {
 public:
  Divisor() = default;
  explicit Divisor(int64_t value) : value_(Max(value, 1)) {
    while (shift_ < 31 && (int64_t{1} << shift_) < value_) ++shift_;
    const int64_t excess = (int64_t{1} << shift_) - value_;
    multiplier_ = excess < 0 ? 0 : static_cast<uint32_t>((excess << 32) / value_ + 1);
  }

  __host__ __device__ int64_t value() const { return value_; }

  // `n` is not negative.
  __host__ __device__ int64_t Quotient(int64_t n) const {
    if (n > INT32_MAX) return n / value_;
    const auto narrow = static_cast<uint32_t>(n);
    return (static_cast<uint32_t>(uint64_t{narrow} * multiplier_ >> 32) + narrow) >> shift_;
  }

  // Returns the remainder, and leaves the quotient in `n`.
  __host__ __device__ int64_t TakeDigit(int64_t& n) const {
    const int64_t whole = n;
    n = Quotient(whole);
    return whole - n * value_;
  }

 private:
  int64_t value_ = 1;
  uint32_t multiplier_ = 1, shift_ = 0;
};

// Counts through a shape, with an offset into each of N tensors. Axis 0 is the innermost.
template <int N>
struct Walk {
  static constexpr int kMaxRank = 9;
  struct Offsets {
    int64_t of[N];
  };

  int64_t count = 1;
  int rank = 1;
  Divisor size[kMaxRank];
  int64_t stride[kMaxRank][N] = {};

  __host__ __device__ Offsets Locate(int64_t index) const {
    Offsets at{};
    for (int axis = 0; axis < rank; ++axis) {
      const int64_t digit = axis + 1 < rank ? size[axis].TakeDigit(index) : index;
      for (int t = 0; t < N; ++t) at.of[t] += digit * stride[axis][t];
    }
    return at;
  }
};

// Finds the channel of an element of a tensor without gaps.
struct Channels {
  Divisor stride, count;

  __host__ __device__ int64_t Of(int64_t index) const {
    index = stride.Quotient(index);
    return count.TakeDigit(index);
  }
};

// Images have three spatial axes. One of a lower rank gets leading axes of size 1.
inline constexpr int kSpatial = 3;

struct Position {
  int64_t sample, channel, at[kSpatial];
};

// A strided [N, C, D, H, W] tensor. A filter is one too, with its output channel as the sample.
struct Image {
  void* data;
  int64_t sample_stride, channel_stride, stride[kSpatial], size[kSpatial];

  __host__ __device__ int64_t Plane(int64_t sample, int64_t channel) const {
    return sample * sample_stride + channel * channel_stride;
  }
  __host__ __device__ int64_t Pixel(int64_t z, int64_t y, int64_t x) const {
    return z * stride[0] + y * stride[1] + x * stride[2];
  }
};

// Counts through an image without gaps in the order of its memory.
struct Sweep {
  int64_t count;
  bool channels_last;
  Divisor channels, size[kSpatial];

  __host__ __device__ Position Locate(int64_t index) const {
    Position p{};
    if (channels_last) p.channel = channels.TakeDigit(index);
    for (int axis = kSpatial - 1; axis >= 0; --axis) p.at[axis] = size[axis].TakeDigit(index);
    if (!channels_last) p.channel = channels.TakeDigit(index);
    p.sample = index;
    return p;
  }
};

}  // namespace phi::cuda
