#include "phi/infermeta/shapes.h"
#include "phi/ops/dft.h"

namespace phi {

void DftInferMeta(const InferContext&, const MetaTensor& x, int64_t length, int axis, bool inverse,
                  bool onesided, MetaTensor* out) {
  const int last = x.rank() - 1;
  PHI_CHECK(last >= 1 && (x.dims()[last] == 1 || x.dims()[last] == 2), "x has shape ", x.dims(),
            "; expected at least 2 axes, the last of 1 for real numbers or 2 for complex ones");
  const int along = ResolveAxis(axis, x.rank());
  PHI_CHECK(along != last, "axis is ", axis,
            "; expected one before the last, which holds the parts");
  PHI_CHECK(!onesided || x.dims()[last] == 1 + inverse, "x has shape ", x.dims(), "; expected ",
            inverse ? "complex" : "real", " numbers with onesided");
  const bool to_real = onesided && inverse;
  const int64_t size = x.dims()[along], points = length ? length : to_real ? 2 * size - 2 : size;
  PHI_CHECK(points > 0, "the length is ", points, "; expected at least 1");
  DDim dims = x.dims();
  dims[along] = onesided && !inverse ? points / 2 + 1 : points;
  dims[last] = to_real ? 1 : 2;
  *out = {x.dtype(), dims};
}

}  // namespace phi
