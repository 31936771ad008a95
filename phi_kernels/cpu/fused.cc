#include "impl/kernels/fused_kernels.h"
#include "impl/kernels/pointwise_depthwise_kernels.h"

PD_REGISTER_KERNEL(fc, CPU, STRIDED, phi::FcKernel, float, double, int8_t, uint8_t) {
  phi::HonourActivationAndPrecision(kernel);
}
PD_REGISTER_KERNEL(fused_matmul, CPU, STRIDED, phi::FusedMatmulKernel, float, double, int8_t,
                   uint8_t) {
  phi::HonourActivationAndPrecision(kernel);
}
PHI_REGISTER(module) {
  phi::RegisterFusedConvKernels<phi::CPUContext, float, double>(module, phi::DataLayout::STRIDED);
}
PD_REGISTER_KERNEL(pointwise_depthwise_conv2d, CPU, STRIDED, phi::PointwiseDepthwiseKernel, float,
                   double) {}
