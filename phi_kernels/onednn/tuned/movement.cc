// These kernels use the core's strided copy. A oneDNN reorder or concat would have to be compiled
// for each shape, and takes no negative or zero strides.
#include "impl/host/host_view_blocks.h"
#include "impl/kernels/gaussian_kernel.h"
#include "impl/kernels/host_kernels.h"
#include "impl/kernels/movement_kernels.h"
#include "phi/onednn/onednn_context.h"

PHI_REGISTER(module) {
  using namespace phi;
  static constexpr DataType kMoved[] = {DataType::UINT8, DataType::INT8, DataType::FLOAT16,
                                        DataType::BFLOAT16, DataType::FLOAT32};
  RegisterMovementKernels<OneDNNContext>(module, kMoved, kFloat32Only);

  const UntypedKernels<OneDNNContext> any(module, DataLayout::STRIDED, kMoved);
  PHI_ADD_UNTYPED(any, OneDNNContext, shape, ShapeKernel);

  static constexpr DataType kRescaled[] = {DataType::UINT8, DataType::INT8, DataType::BFLOAT16,
                                           DataType::FLOAT32};
  const UntypedKernels<OneDNNContext> rescaled(module, DataLayout::ONEDNN, kRescaled);
  PHI_ADD_UNTYPED(rescaled, OneDNNContext, fused_transpose, FusedTransposeKernel);
}

PD_REGISTER_KERNEL(gaussian, OneDNN, ONEDNN, phi::GaussianKernel, float) {}
