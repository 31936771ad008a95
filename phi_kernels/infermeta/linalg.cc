#include "phi/ops/det.h"

namespace phi {

void DeterminantInferMeta(const InferContext&, const MetaTensor& x, MetaTensor* out) {
  const int rank = x.rank();
  PHI_CHECK(rank >= 2 && x.dims()[rank - 1] == x.dims()[rank - 2], "x has shape ", x.dims(),
            "; expected square matrices in the last two axes");
  *out = {x.dtype(), x.dims().Slice(0, rank - 2)};
}

}  // namespace phi
