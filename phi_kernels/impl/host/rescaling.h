// What becomes of the exact sums of an integer product. The float64 arithmetic here defines the
// results; a faster kernel must give the same integers.
#pragma once

#include <optional>
#include <vector>

#include "phi/core/device_context.h"
#include "phi/infermeta/epilogue.h"

namespace phi::inline rt {

// The real numbers that 8-bit integers stand for. A scale has two parts, since ONNX gives the size
// of a step and Paddle the steps in 1.0, and a reciprocal would round some halves the wrong way.
struct Grid {
  DataType dtype = DataType::UINT8;
  double multiplier = 1, divisor = 1, zero = 0;

  double lowest() const { return dtype == DataType::INT8 ? INT8_MIN : 0; }
  double highest() const { return lowest() + UINT8_MAX; }
  double step() const { return multiplier / divisor; }
  double Real(double integer) const { return (integer - zero) * multiplier / divisor; }
  // Rounds half to even and saturates. NaN stays NaN.
  double Nearest(double real) const {
    constexpr double kRounder = 0x1.8p52;
    const double integer = real * divisor / multiplier + kRounder - kRounder + zero;
    return std::min(std::max(integer, lowest()), highest());
  }
};

// What the integers of an input stand for, and those of a result.
struct Regridding {
  Grid from, to;
};

// value = sum * multipliers[c] / divisors[c] + biases[c], for the channel c; rounded to `product`;
// plus the residual; through the activation; and stored as `dtype`, if that has 8 bits on `grid`.
struct PHI_API Rescaling {
  // It changes nothing yet.
  Rescaling(DataType dtype, int64_t channels)
      : dtype(dtype), multipliers(channels, 1), divisors(channels, 1), biases(channels, 0) {}

  int64_t channels() const { return std::ssize(multipliers); }
  void SetBiases(const DeviceContext& dev_ctx, const DenseTensor& bias);

  // Stores the results of `count` sums, from `channel` on, at `offset` in memory. It overwrites
  // the sums.
  void Store(double* sums, int64_t count, int64_t channel, int64_t offset,
             DenseTensor& result) const;

  DataType dtype;  // int32 takes the sums as they are, modulo 2^32.
  std::vector<double> multipliers, divisors, biases;
  std::optional<Grid> product;
  DenseTensor residual;  // 8-bit or float32, if there is one. It lies as the result does.
  Grid residual_grid;
  Activation activation;
  Grid grid;
  // Whether a float32 result may also be computed in float32.
  bool allows_float32 = false;
};

// Of sums without gaps, in any dtype, whose channels follow each other in memory over and over.
PHI_API DenseTensor Rescaled(const DeviceContext& dev_ctx, const DenseTensor& sums,
                             const Rescaling& rescaling);

// The elements of a vector, or `count` times the only one.
PHI_API std::vector<double> Spread(const DeviceContext& dev_ctx, const DenseTensor& parameter,
                                   int64_t count);

}  // namespace phi::inline rt
