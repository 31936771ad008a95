#include <cstring>

#include "impl/kernels/untyped_kernels.h"
#include "phi/ops/bitcast.h"

namespace phi {

template <typename T, typename Context>
void BitcastKernel(const Context& dev_ctx, const DenseTensor& x, DataType dtype, DenseTensor* out) {
  *out = dev_ctx.Empty(*out);
  std::memcpy(out->raw_data(), x.raw_data(), x.numel() * SizeOf(dtype));
}

}  // namespace phi

PHI_REGISTER(module) {
  using namespace phi;
  const UntypedKernels<CPUContext> kernels(module, DataLayout::ALL_LAYOUT, kDataTypes);
  PHI_ADD_UNTYPED(kernels, CPUContext, bitcast, BitcastKernel);
}
