#include "argument_checks.h"
#include "phi/infermeta/ranges.h"
#include "phi/ops/arange.h"
#include "phi/ops/full.h"
#include "phi/ops/full_like.h"
#include "phi/ops/shape.h"

namespace phi {
namespace {

// The number of values, or more than a tensor can have.
int64_t CountRange(int64_t start, int64_t end, int64_t step) {
  if (step > 0 ? end <= start : end >= start) return 0;
  const auto distance = [](uint64_t from, uint64_t to, bool rises) {
    return rises ? to - from : from - to;
  };
  const uint64_t count = (distance(start, end, step > 0) - 1) / distance(0, step, step > 0) + 1;
  return std::min<uint64_t>(count, INT64_MAX);
}

int64_t CountRange(double start, double end, double step) {
  if (step > 0 ? end <= start : end >= start) return 0;
  return std::clamp(std::ceil((end - start) / step), 1.0, 0x1p62);
}

}  // namespace

void FullInferMeta(const InferContext&, const IntArray& shape, const Scalar& value, DataType dtype,
                   MetaTensor* out) {
  *out = Created(shape, dtype);
  CheckHolds(dtype, "value", value);
}

void FullLikeInferMeta(const InferContext&, const MetaTensor& x, const Scalar& value,
                       DataType dtype, MetaTensor* out) {
  *out = {dtype == DataType::UNDEFINED ? x.dtype() : dtype, x.dims()};
  CheckHolds(out->dtype(), "value", value);
}

void ArangeInferMeta(const InferContext&, const Scalar& start, const Scalar& end,
                     const Scalar& step, DataType dtype, MetaTensor* out) {
  const double first = start.to<double>(), limit = end.to<double>(), stride = step.to<double>();
  PHI_CHECK(std::isfinite(first) && std::isfinite(limit) && std::isfinite(stride) && stride != 0,
            "start, end and step are ", first, ", ", limit, " and ", stride,
            "; expected finite numbers, and a step other than 0");
  const bool is_exact = AreIntegers(start, end, step);
  const int64_t count = is_exact
                            ? CountRange(start.to<int64_t>(), end.to<int64_t>(), step.to<int64_t>())
                            : CountRange(first, limit, stride);
  *out = Created({count}, dtype);
  if (count == 0) return;
  CheckHolds(dtype, "start", is_exact ? start : Scalar(first));
  CheckHolds(dtype, "the last value",
             is_exact ? Scalar(RangeValue(start.to<int64_t>(), step.to<int64_t>(), count - 1))
                      : Scalar(RangeValue(first, stride, count - 1)));
}

void ShapeInferMeta(const InferContext&, const MetaTensor& input, MetaTensor* out) {
  for (int64_t size : input.dims()) {
    PHI_CHECK(size <= INT32_MAX, "input has shape ", input.dims(),
              "; expected sizes that int32 can hold");
  }
  *out = {DataType::INT32, {input.rank()}};
}

}  // namespace phi
