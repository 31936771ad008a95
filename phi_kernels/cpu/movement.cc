#include "impl/host/host_view_blocks.h"
#include "impl/kernels/host_kernels.h"
#include "impl/kernels/movement_kernels.h"

PHI_REGISTER(module) {
  using namespace phi;
  RegisterMovementKernels<CPUContext>(module, kDataTypes, kFloat32And64);

  const UntypedKernels<CPUContext> any(module, DataLayout::STRIDED, kDataTypes);
  PHI_ADD_UNTYPED(any, CPUContext, shape, ShapeKernel);

  static constexpr DataType kRescaled[] = {DataType::UINT8,   DataType::INT8,
                                           DataType::FLOAT16, DataType::BFLOAT16,
                                           DataType::FLOAT32, DataType::FLOAT64};
  const UntypedKernels<CPUContext> rescaled(module, DataLayout::STRIDED, kRescaled);
  PHI_ADD_UNTYPED(rescaled, CPUContext, fused_transpose, FusedTransposeKernel);

  static constexpr DataType kNumbers[] = {DataType::UINT8,    DataType::INT8,    DataType::INT16,
                                          DataType::INT32,    DataType::INT64,   DataType::FLOAT16,
                                          DataType::BFLOAT16, DataType::FLOAT32, DataType::FLOAT64};
  const UntypedKernels<CPUContext> numbers(module, DataLayout::STRIDED, kNumbers);
  PHI_ADD_UNTYPED(numbers, CPUContext, arange, ArangeKernel);
}
