#include <algorithm>
#include <bit>
#include <complex>
#include <numbers>

#include "phi/core/kernel_registry.h"
#include "phi/infermeta/shapes.h"
#include "phi/ops/dft.h"

namespace phi {
namespace {

using Complex = std::complex<double>;

// std::complex's product checks every result for NaN.
Complex Times(Complex a, Complex b) {
  return {a.real() * b.real() - a.imag() * b.imag(), a.real() * b.imag() + a.imag() * b.real()};
}

// exp(-2 pi i step / steps), exact at the quarter turns.
Complex Turned(int64_t step, int64_t steps) {
  constexpr Complex kQuarters[] = {{1, 0}, {0, -1}, {-1, 0}, {0, 1}};
  const double rest = static_cast<double>(4 * step % steps) / steps;
  return Times(kQuarters[4 * step / steps], std::polar(1.0, -std::numbers::pi / 2 * rest));
}

// The forward transform of one length.
//
// A power of two is halved again and again (Cooley and Tukey). Any other length n uses
// jk = (j^2 + k^2 - (k - j)^2) / 2: between two multiplications by the chirp exp(-pi i k^2 / n),
// the transform is a convolution with the chirp's conjugate, which transforms of a power of two
// compute (Bluestein).
class Fourier {
 public:
  explicit Fourier(int64_t length)
      : length_(length),
        size_(std::has_single_bit<uint64_t>(length) ? length
                                                    : std::bit_ceil<uint64_t>(2 * length - 1)),
        twiddles_(size_ / 2) {
    for (int64_t k = 0; k < size_ / 2; ++k) twiddles_[k] = Turned(k, size_);
    if (size_ == length) return;
    chirp_.resize(length);
    response_.resize(size_);
    for (int64_t k = 0, square = 0; k < length; square = (square + 2 * k + 1) % (2 * length), ++k) {
      chirp_[k] = Turned(square, 2 * length);
      response_[k] = response_[(size_ - k) % size_] = std::conj(chirp_[k]) / double(size_);
    }
    ByHalving(response_.data());
  }

  int64_t buffer_size() const { return size_; }

  // In place. The buffer holds zeros beyond the signal.
  void Transform(Complex* values) const {
    if (size_ == length_) return ByHalving(values);
    for (int64_t k = 0; k < length_; ++k) values[k] = Times(values[k], chirp_[k]);
    ByHalving(values);
    // Between two conjugations, the forward transform is the inverse one.
    for (int64_t k = 0; k < size_; ++k) values[k] = std::conj(Times(values[k], response_[k]));
    ByHalving(values);
    for (int64_t k = 0; k < length_; ++k) values[k] = Times(std::conj(values[k]), chirp_[k]);
  }

 private:
  void ByHalving(Complex* values) const {
    for (int64_t i = 1, reversed = 0; i < size_; ++i) {
      int64_t bit = size_ / 2;
      for (; reversed & bit; bit /= 2) reversed ^= bit;
      reversed ^= bit;
      if (i < reversed) std::swap(values[i], values[reversed]);
    }
    for (int64_t half = 1; half < size_; half *= 2) {
      const int64_t step = size_ / (2 * half);
      for (Complex* even = values; even < values + size_; even += 2 * half) {
        for (int64_t k = 0; k < half; ++k) {
          const Complex odd = Times(even[half + k], twiddles_[k * step]);
          even[half + k] = even[k] - odd;
          even[k] += odd;
        }
      }
    }
  }

  int64_t length_, size_;
  std::vector<Complex> twiddles_, chirp_, response_;
};

}  // namespace

template <typename T, typename Context>
void DftKernel(const Context& dev_ctx, const DenseTensor& x, int64_t length, int axis, bool inverse,
               bool onesided, DenseTensor* out) {
  T* const result = dev_ctx.template Alloc<T>(out);
  const int last = x.rank() - 1, along = ResolveAxis(axis, x.rank());
  const int64_t given = x.dims()[along], wanted = out->dims()[along];
  const int64_t parts_in = x.dims()[last], parts_out = out->dims()[last];
  const int64_t inner = product(x.dims().Slice(along + 1, last));
  const bool is_mirrored = onesided && inverse;
  const int64_t points = inverse ? wanted : length ? length : given;
  const int64_t read = std::min(given, is_mirrored ? points / 2 + 1 : points);
  const Fourier fourier(points);
  // The inverse is the forward transform of the conjugate, conjugated.
  const double sign = inverse ? -1 : 1, divisor = inverse ? points : 1;

  ParallelFor(out->numel() / (wanted * parts_out), 32 * points, [&](int64_t begin, int64_t end) {
    std::vector<Complex> values(fourier.buffer_size());
    for (int64_t line = begin; line < end; ++line) {
      const auto start = [&](int64_t size) { return line / inner * size * inner + line % inner; };
      std::ranges::fill(values, 0);
      const T* from = x.data<T>() + (read > 0 ? start(given) * parts_in : 0);
      for (int64_t k = 0; k < read; ++k) {
        const T* parts = from + k * inner * parts_in;
        values[k] = {parts[0], parts_in == 2 ? sign * parts[1] : 0};
        if (is_mirrored && k > 0) values[points - k] = std::conj(values[k]);
      }
      fourier.Transform(values.data());
      T* to = result + start(wanted) * parts_out;
      for (int64_t k = 0; k < wanted; ++k) {
        T* parts = to + k * inner * parts_out;
        parts[0] = values[k].real() / divisor;
        if (parts_out == 2) parts[1] = sign * values[k].imag() / divisor;
      }
    }
  });
}

}  // namespace phi

PD_REGISTER_KERNEL(dft, CPU, ALL_LAYOUT, phi::DftKernel, float, double) {}
