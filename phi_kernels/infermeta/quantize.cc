#include "phi/ops/quantize.h"

#include <cmath>

#include "phi/infermeta/precision.h"
#include "phi/ops/dequantize.h"
#include "phi/ops/requantize.h"

namespace phi {
namespace {

void CheckScale(const char* name, float scale) {
  PHI_CHECK(std::isfinite(scale) && scale != 0, name, " is ", scale,
            "; expected a finite number other than 0");
}

void CheckShift(const char* name, float shift) {
  PHI_CHECK(shift >= 0 && shift <= 255 && shift == std::floor(shift), name, " is ", shift,
            "; expected a whole number from 0 to 255");
}

}  // namespace

void QuantizeInferMeta(const InferContext&, const MetaTensor& input, bool is_negative_input,
                       float scale, float shift, const std::string& /*output_format*/,
                       bool bfloat16, MetaTensor* output) {
  CheckScale("scale", scale);
  CheckShift("shift", shift);
  const DataType bytes = is_negative_input && shift == 0 ? DataType::INT8 : DataType::UINT8;
  *output = {bfloat16 ? DataType::BFLOAT16 : bytes, input.dims()};
}

void DequantizeInferMeta(const InferContext&, const MetaTensor& input, float scale, float shift,
                         MetaTensor* output) {
  CheckScale("scale", scale);
  CheckShift("shift", shift);
  *output = {DataType::FLOAT32, input.dims()};
}

void RequantizeInferMeta(const InferContext&, const MetaTensor& input, float scale_in,
                         float scale_out, float shift_in, float shift_out, MetaTensor* output) {
  CheckScale("scale_in", scale_in);
  CheckScale("scale_out", scale_out);
  CheckShift("shift_in", shift_in);
  CheckShift("shift_out", shift_out);
  const bool is_signed = input.dtype() == DataType::INT8 || input.dtype() == DataType::BFLOAT16;
  PHI_CHECK(shift_in == 0 || !is_signed, "shift_in is ", shift_in, " but input is ", input.dtype(),
            ", and only uint8 has a shift; pass shift_in=0, since the shifts default to 1");
  *output = {shift_out != 0 ? DataType::UINT8 : input.dtype(), input.dims()};
}

}  // namespace phi
