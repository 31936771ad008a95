// quantize, dequantize and requantize, for any host backend.
#pragma once

#include "impl/host/quantization.h"
#include "phi/ops/dequantize.h"
#include "phi/ops/quantize.h"
#include "phi/ops/requantize.h"

namespace phi {

template <typename T, typename Context>
void QuantizeKernel(const Context& dev_ctx, const DenseTensor& input, bool /*is_negative_input*/,
                    float scale, float shift, const std::string& /*output_format*/,
                    bool /*bfloat16*/, DenseTensor* output) {
  *output = Requantized(dev_ctx, input, {.multiplier = scale, .shift_out = shift}, output->dtype());
}

template <typename T, typename Context>
void DequantizeKernel(const Context& dev_ctx, const DenseTensor& input, float scale, float shift,
                      DenseTensor* output) {
  *output = Requantized(dev_ctx, input, {.shift_in = shift, .divisor = scale}, output->dtype());
}

template <typename T, typename Context>
void RequantizeKernel(const Context& dev_ctx, const DenseTensor& input, float scale_in,
                      float scale_out, float shift_in, float shift_out, DenseTensor* output) {
  *output =
      Requantized(dev_ctx, input, {shift_in, scale_out, scale_in, shift_out}, output->dtype());
}

}  // namespace phi
