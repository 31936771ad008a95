#include "impl/kernels/fused_kernels.h"
#include "impl/kernels/pointwise_depthwise_kernels.h"
#include "onednn/backend.h"

PD_REGISTER_KERNEL(fc, OneDNN, ONEDNN, phi::FcKernel, float, int8_t, uint8_t) {
  phi::HonourActivationAndPrecision(kernel);
}
PD_REGISTER_KERNEL(fused_matmul, OneDNN, ONEDNN, phi::FusedMatmulKernel, float, int8_t, uint8_t) {
  phi::HonourActivationAndPrecision(kernel);
}
PHI_REGISTER(module) {
  phi::RegisterFusedConvKernels<phi::OneDNNContext, float>(module, phi::DataLayout::ONEDNN);
}
PD_REGISTER_KERNEL(pointwise_depthwise_conv2d, OneDNN, ONEDNN, phi::PointwiseDepthwiseKernel,
                   float) {}
