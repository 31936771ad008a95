// An element's random number depends on its row-major position, and so not on layout or threads.
#include "phi/core/random.h"

#include <bit>
#include <climits>

#include "impl/kernels/gaussian_kernel.h"
#include "phi/ops/dropout.h"
#include "phi/ops/dropout_grad.h"
#include "phi/ops/uniform.h"

namespace phi {
namespace {

int SeedIn(const DenseTensor& tensor) {
  const int64_t seed = VisitDataType(tensor.dtype(), [&]<typename T>(DataTypeTraits<T>) {
    return static_cast<int64_t>(*tensor.data<T>());
  });
  PHI_CHECK(seed >= INT_MIN && seed <= INT_MAX, "seed_tensor holds ", seed,
            "; expected a number that int32 can hold");
  return static_cast<int>(seed);
}

// What dropout multiplies the elements that it keeps by.
double KeptFactor(const Scalar& p, bool is_test, const std::string& mode) {
  const double kept = 1 - p.to<double>();
  if (mode == "upscale_in_train") return is_test || kept == 0 ? 1 : 1 / kept;
  return is_test ? kept : 1;
}

// A dropped element becomes 0 even if it is NaN or infinite. Multiplying its bits by the mask
// spares a branch that no processor could predict.
template <typename T>
void ScaleKept(const T* x, const uint8_t* mask, T factor, int64_t begin, int64_t end, T* out) {
  using Bits = std::conditional_t<sizeof(T) == 4, uint32_t, uint64_t>;
  for (int64_t i = begin; i < end; ++i) {
    out[i] = std::bit_cast<T>(std::bit_cast<Bits>(x[i] * factor) * Bits{mask[i] != 0});
  }
}

}  // namespace

template <typename T, typename Context>
void UniformKernel(const Context& dev_ctx, const IntArray& /*shape*/, DataType /*dtype*/,
                   const Scalar& min, const Scalar& max, int seed, DenseTensor* out) {
  T* values = dev_ctx.template Alloc<T>(out);
  const double low = min.to<double>(), high = max.to<double>();
  const RandomStream stream(seed);
  ParallelFor(out->numel(), 10, [=](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) {
      const T value = static_cast<T>(low + (high - low) * stream.FractionAt(i));
      // What rounds up to max goes to min, which rounding gives half its share.
      values[i] = static_cast<double>(value) < high ? value : static_cast<T>(low);
    }
  });
}

template <typename T, typename Context>
void DropoutKernel(const Context& dev_ctx, const DenseTensor& x,
                   const optional<DenseTensor>& seed_tensor, const Scalar& p, bool is_test,
                   const std::string& mode, int seed, bool fix_seed, DenseTensor* out,
                   DenseTensor* mask) {
  const T* from = x.data<T>();
  T* to = dev_ctx.template Alloc<T>(out);
  uint8_t* kept = dev_ctx.template Alloc<uint8_t>(mask);
  const T factor = KeptFactor(p, is_test, mode);
  const double dropped = p.to<double>();
  std::optional<RandomStream> stream;
  if (!is_test) stream.emplace(seed_tensor ? SeedIn(*seed_tensor) : fix_seed ? seed : 0);
  ParallelFor(x.numel(), 10, [=](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) kept[i] = !stream || stream->FractionAt(i) >= dropped;
    ScaleKept(from, kept, factor, begin, end, to);
  });
}

template <typename T, typename Context>
void DropoutGradKernel(const Context& dev_ctx, const DenseTensor& mask, const DenseTensor& out_grad,
                       const Scalar& p, bool is_test, const std::string& mode,
                       DenseTensor* x_grad) {
  const T* from = out_grad.data<T>();
  T* to = dev_ctx.template Alloc<T>(x_grad);
  const uint8_t* kept = mask.data<uint8_t>();
  const T factor = KeptFactor(p, is_test, mode);
  ParallelFor(out_grad.numel(), 2, [=](int64_t begin, int64_t end) {
    if (!is_test) return ScaleKept(from, kept, factor, begin, end, to);
    for (int64_t i = begin; i < end; ++i) to[i] = from[i] * factor;
  });
}

}  // namespace phi

PD_REGISTER_KERNEL(gaussian, CPU, ALL_LAYOUT, phi::GaussianKernel, phi::float16, phi::bfloat16,
                   float, double) {}
PD_REGISTER_KERNEL(uniform, CPU, ALL_LAYOUT, phi::UniformKernel, phi::float16, phi::bfloat16, float,
                   double) {}
PD_REGISTER_KERNEL(dropout, CPU, ALL_LAYOUT, phi::DropoutKernel, float, double) {}
PD_REGISTER_KERNEL(dropout_grad, CPU, ALL_LAYOUT, phi::DropoutGradKernel, float, double) {}
