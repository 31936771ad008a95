// Plain loops: oneDNN turns NaN into the lowest value, and multiplies by reciprocals.
#include "impl/kernels/quantize_kernels.h"
#include "onednn/backend.h"

PD_REGISTER_KERNEL(quantize, OneDNN, ONEDNN, phi::QuantizeKernel, float) {}
PD_REGISTER_KERNEL(dequantize, OneDNN, ONEDNN, phi::DequantizeKernel, uint8_t, int8_t,
                   phi::bfloat16) {}
PD_REGISTER_KERNEL(requantize, OneDNN, ONEDNN, phi::RequantizeKernel, uint8_t, int8_t,
                   phi::bfloat16) {}
