#include "impl/kernels/weight_only_kernels.h"

PD_REGISTER_KERNEL(weight_only_matmul, CPU, STRIDED, phi::WeightOnlyMatmulKernel, float) {
  phi::HonourActivation(kernel);
}
