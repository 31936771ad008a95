#include "phi/core/strided.h"

#include <cstring>

#include "phi/core/cpu_context.h"

namespace phi::inline rt {

void CopyInto(const DenseTensor& source, DenseTensor* target) {
  if (source.numel() == 0) return;
  const DDim order = target->AxisOrder();
  if (source.IsDenseIn(order) && target->IsDenseIn(order)) {
    std::memcpy(target->raw_data(), source.raw_data(), source.numel() * SizeOf(source.dtype()));
    return;
  }
  VisitDataType(source.dtype(), [&](auto traits) {
    using T = typename decltype(traits)::Type;
    const T* from = source.data<T>();
    T* to = target->data<T>();
    ForEachOffset<2>(source.dims().Permuted(order),
                     {source.strides().Permuted(order), target->strides().Permuted(order)},
                     [&](auto at) { std::memcpy(to + at[1], from + at[0], sizeof(T)); });
  });
}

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
