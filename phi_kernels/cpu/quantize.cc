#include "impl/kernels/quantize_kernels.h"

PD_REGISTER_KERNEL(quantize, CPU, STRIDED, phi::QuantizeKernel, float) {}
PD_REGISTER_KERNEL(dequantize, CPU, STRIDED, phi::DequantizeKernel, uint8_t, int8_t,
                   phi::bfloat16) {}
PD_REGISTER_KERNEL(requantize, CPU, STRIDED, phi::RequantizeKernel, uint8_t, int8_t,
                   phi::bfloat16) {}
