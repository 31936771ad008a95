// 8-bit results are defined in float64, but float32 is several times as fast, and gives the same
// integer unless the value lies within its rounding error of a half. So we bound that error, and
// the loops hand the few results that are in doubt back to the definition.
#include "onednn/tuned/integer_finishing.h"

#include <bit>
#include <cmath>

#include "onednn/tuned/conv_setup.h"
#include "phi/infermeta/precision.h"

namespace phi::simd {
namespace {

constexpr float kCell = 1 << kFractionBits;

// The rounding to `grid` of x * multiplier + addend, plus perhaps a byte times `residual`, all in
// steps. No x is larger than `largest_x`.
class FixedPoint {
 public:
  FixedPoint(const Grid& grid, double residual, double largest_x)
      : middle_(grid.lowest() + 127.5),
        term_(UINT8_MAX * std::fabs(residual)),
        // A partial sum is rounded, and so are the residual's multiplier and its product.
        of_residual_(residual == 0 ? 0 : 258 + 3 * term_),
        largest_x_(largest_x) {}

  // It has no branches, so that the compiler takes several channels at a time.
  void Set(double given_multiplier, double given_addend, float& multiplier, float& addend,
           int32_t& certain_bits) const {
    // Each rounding errs by at most 2^-24 of its result, and only results near the grid matter.
    const float slope = std::fabs(given_multiplier), height = given_addend;
    const float product = std::min(130 + std::fabs(middle_ - height) + term_, largest_x_ * slope);
    // The multiplier and the product are rounded, and x too if it is large.
    const float of_product = 2 * product + Masked(product, product >= 0x1p23f * slope);
    // So are the addend and the result, the latter by at most half a unit.
    const float error = 0x1p-8f * (of_product + of_residual_ + std::fabs(height) + 2) + 0.5f;
    // The margin and the error add up, and truncating a negative number adds 1.
    const int32_t next_power = (std::bit_cast<uint32_t>(2 * error + 1) + 0x800000) & 0x7f800000;
    // Otherwise, and for a NaN, nothing is certain.
    const bool is_bounded = (error <= kCell / 16) & (slope < 0x1p80f);
    multiplier = Masked(given_multiplier * kCell, is_bounded);
    addend = Masked((given_addend + 0.5) * kCell + error, is_bounded);
    certain_bits =
        0xffff & -static_cast<int32_t>(Masked(std::bit_cast<float>(next_power), is_bounded));
  }

 private:
  static float Masked(float value, bool keeps) {
    return std::bit_cast<float>(std::bit_cast<int32_t>(value) & -int32_t{keeps});
  }

  float middle_, term_, of_residual_, largest_x_;
};

// Far from any doubt.
float MiddleOf(double integer) { return (integer + 0.5) * kCell; }

bool IsOrdinary(const Grid& grid) { return grid.step() > 0x1p-200 && grid.step() < 0x1p200; }

bool FitsFixedPoint(const Rescaling& r) {
  const Activation::Kind kind = r.activation.kind;
  if (kind && kind != Activation::kRelu && kind != Activation::kClip) return false;
  if (!IsOrdinary(r.grid) || (r.product && !IsOrdinary(*r.product))) return false;
  if (!r.residual.initialized()) return !r.product;
  return IsQuantized(r.residual.dtype()) && std::fabs(r.residual_grid.step() / r.grid.step()) < 1e6;
}

bool IsPowerOfTwo(double x) {
  int exponent;
  return std::frexp(x, &exponent) == 0.5 && std::abs(exponent) < 200;
}

// Scales that are powers of two make exact halves common, and each would be in doubt. But they also
// let float32 be exact: near the grid, every term is then below 2^10 steps, and a multiple of
// 2^-14.
bool IsExactInFloat32(const Rescaling& r) {
  if (r.residual.initialized() || !IsPowerOfTwo(r.grid.multiplier) ||
      !IsPowerOfTwo(r.grid.divisor)) {
    return false;
  }
  const double units = 0x1p14 / r.grid.step();
  for (int64_t c = 0; c < r.channels(); ++c) {
    const auto repeats = [c](const std::vector<double>& of) { return c > 0 && of[c] == of[c - 1]; };
    if (repeats(r.multipliers) && repeats(r.divisors) && repeats(r.biases)) continue;
    if (!IsPowerOfTwo(r.multipliers[c]) || !IsPowerOfTwo(r.divisors[c])) return false;
    const double slope = r.multipliers[c] / r.divisors[c] * units, bias = r.biases[c] * units;
    if (!(slope >= 1 && slope <= 0x1p24 && std::fabs(bias) <= 0x1p23)) return false;
    if (bias != static_cast<int32_t>(bias)) return false;
  }
  return true;
}

}  // namespace

LoopRescaling::LoopRescaling(const Rescaling& rescaling, DenseTensor& result)
    : rescaling_(rescaling), result_(result) {
  loops.result = result.raw_data();
  loops.channels = rescaling.channels();
  loops.host = this;
  loops.store_exactly = [](const void* host, const int32_t* sums, int64_t count, int64_t channel,
                           int64_t offset) {
    const auto& self = *static_cast<const LoopRescaling*>(host);
    double values[kWidestPanel];
    std::copy_n(sums, count, values);
    self.rescaling_.Store(values, count, channel, offset, self.result_);
  };
  if (rescaling.dtype == DataType::INT32) {
    loops.kind = Finishing::kSums;
  } else if (IsQuantized(rescaling.dtype)) {
    if (FitsFixedPoint(rescaling)) InFixedPoint();
  } else if (rescaling.allows_float32 && !rescaling.product && !rescaling.residual.initialized()) {
    InFloats();
  }
  loops.multipliers = multipliers_.data();
  loops.addends = addends_.data();
}

void LoopRescaling::InFloats() {
  const Rescaling& r = rescaling_;
  multipliers_.resize(r.channels() + kMaxLanes);
  addends_.resize(multipliers_.size());
  for (int64_t c = 0; c < r.channels(); ++c) {
    multipliers_[c] = r.multipliers[c] / r.divisors[c];
    addends_[c] = r.biases[c];
  }
  loops.kind = Finishing::kFloats;
  loops.post_ops = PostOpsFor(r.activation);
}

void LoopRescaling::InFixedPoint() {
  const Rescaling& r = rescaling_;
  // Rounding keeps the order of numbers, so a clamp can as well follow it.
  const bool clips = r.activation.kind == Activation::kClip;
  loops.low = MiddleOf(r.grid.Nearest(r.activation.kind ? r.activation.alpha : -INFINITY));
  loops.high = MiddleOf(r.grid.Nearest(clips ? r.activation.beta : INFINITY));
  double zero = r.grid.zero, residual = 0;
  if (r.residual.initialized()) {
    residual = r.residual_grid.step() / r.grid.step();
    zero -= r.residual_grid.zero * residual;
    loops.residual = static_cast<const uint8_t*>(r.residual.raw_data());
    loops.residual_is_signed = r.residual.dtype() == DataType::INT8;
    loops.residual_multiplier = residual * kCell;
  }
  if (r.product) {
    const double ratio = r.product->step() / r.grid.step();
    second_ = {0, 0, loops.low, loops.high, 0};
    FixedPoint(r.grid, residual, UINT8_MAX)
        .Set(ratio, zero - r.product->zero * ratio, second_.multiplier, second_.addend,
             second_.certain_bits);
    loops.second = &second_;
    loops.low = MiddleOf(r.product->lowest());
    loops.high = MiddleOf(r.product->highest());
    zero = r.product->zero;
    residual = 0;
  }
  const Grid grid = r.product.value_or(r.grid);
  const double steps = 1 / grid.step();
  multipliers_.resize(r.channels() + kMaxLanes);
  addends_.resize(multipliers_.size());
  certain_bits_.resize(multipliers_.size());
  loops.is_exact = IsExactInFloat32(r);
  if (loops.is_exact) {
    loops.zero = zero * kCell;
    for (int64_t c = 0; c < r.channels(); ++c) {
      multipliers_[c] = r.multipliers[c] / r.divisors[c] * steps * kCell;
      addends_[c] = r.biases[c] * steps * kCell;
    }
  } else {
    const FixedPoint first(grid, residual, 0x1p31);
    for (int64_t c = 0, channels = r.channels(); c < channels; ++c) {
      first.Set(r.multipliers[c] / r.divisors[c] * steps, r.biases[c] * steps + zero,
                multipliers_[c], addends_[c], certain_bits_[c]);
    }
  }
  // The lanes beyond the last channel are clamped, and so never in doubt.
  std::fill(addends_.begin() + r.channels(), addends_.end(), -INFINITY);
  std::fill(certain_bits_.begin() + r.channels(), certain_bits_.end(), -1);
  loops.kind = Finishing::kBytes;
  loops.certain_bits = certain_bits_.data();
}

}  // namespace phi::simd
