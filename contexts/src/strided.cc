#include "phi/core/strided.h"

#include "phi/core/cpu_context.h"

namespace phi::inline rt {

DenseTensor RowMajorCopy(const DenseTensor& tensor) {
  if (const OpaqueLayout* layout = tensor.opaque_layout()) {
    const KernelRegion region;
    return layout->ToRowMajor(tensor);
  }
  DenseTensor copy = CPUContext::ForThisThread().Empty(tensor);
  CopyInto(tensor, &copy);
  return copy;
}

DenseTensor WithStrides(const DenseTensor& tensor) {
  return tensor.opaque_layout() ? RowMajorCopy(tensor) : tensor;
}

}  // namespace phi::inline rt
