#include "phi/ops/bitcast.h"

namespace phi {

void BitcastInferMeta(const InferContext&, const MetaTensor& x, DataType dtype, MetaTensor* out) {
  PHI_CHECK(dtype != DataType::BOOL && SizeOf(dtype) == SizeOf(x.dtype()), "dtype is ", dtype,
            "; expected a numeric one as wide as ", x.dtype());
  *out = {dtype, x.dims()};
}

}  // namespace phi
