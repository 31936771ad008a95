// Whether tensors share memory. The answers err on the side of "may".
#pragma once

#include "phi/core/dense_tensor.h"

namespace phi::inline rt {

// Blocks of columns of one matrix are apart, although their ranges of addresses meet.
PHI_API bool MayOverlap(const DenseTensor& a, const DenseTensor& b);
// Whether two of its elements may lie at one address, as in a broadcast view.
PHI_API bool MayOverlapItself(const DenseTensor& tensor);

}  // namespace phi::inline rt
