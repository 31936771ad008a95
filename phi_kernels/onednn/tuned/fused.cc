#include "impl/kernels/fused_kernels.h"
#include "impl/kernels/pointwise_depthwise_kernels.h"
#include "onednn/backend.h"

PD_REGISTER_KERNEL(fc, OneDNN, ONEDNN, phi::FcKernel, float, int8_t, uint8_t) {
  phi::HonourActivationAndPrecision(kernel);
}
PD_REGISTER_KERNEL(fused_matmul, OneDNN, ONEDNN, phi::FusedMatmulKernel, float, int8_t, uint8_t) {
  phi::HonourActivationAndPrecision(kernel);
}
PD_REGISTER_KERNEL(fused_conv2d, OneDNN, ONEDNN, phi::FusedConv2dKernel, float, int8_t, uint8_t) {
  phi::HonourActivationAndPrecision(kernel);
}
PD_REGISTER_KERNEL(fused_conv3d, OneDNN, ONEDNN, phi::FusedConv3dKernel, float) {
  phi::HonourActivationAndPrecision(kernel);
}
PD_REGISTER_KERNEL(pointwise_depthwise_conv2d, OneDNN, ONEDNN, phi::PointwiseDepthwiseKernel,
                   float) {}
