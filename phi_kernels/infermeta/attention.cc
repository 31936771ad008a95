#include "phi/ops/attention.h"

#include "phi/infermeta/shapes.h"

namespace phi {

void AttentionInferMeta(const InferContext& ctx, const MetaTensor& q, const MetaTensor& k,
                        const MetaTensor& v, const MetaTensor* mask, double /*scale*/,
                        int num_heads, MetaTensor* out) {
  ctx.CheckOneDataType();
  const int rank = q.rank(), rows = rank - 2, columns = rank - 1;
  PHI_CHECK(rank >= 2 && k.rank() == rank && v.rank() == rank, "q, k and v have shapes ", q.dims(),
            ", ", k.dims(), " and ", v.dims(), "; expected the same number of axes, at least 2");
  DDim keys = q.dims(), values = q.dims(), result = q.dims(), scores = q.dims();
  keys[rows] = values[rows] = scores[columns] = k.dims()[rows];
  values[columns] = result[columns] = v.dims()[columns];
  ctx.CheckShape(k, keys, "with the batch axes and the last axis of q");
  ctx.CheckShape(v, values, "with the batch axes of q and the rows of k");
  PHI_CHECK(num_heads == 0 || (num_heads > 0 && keys[columns] % num_heads == 0 &&
                               values[columns] % num_heads == 0),
            "num_heads is ", num_heads, "; expected 0, or a divisor of the last axes of q ",
            q.dims(), " and v ", v.dims());
  if (num_heads > 0) scores.insert(rows, num_heads);
  PHI_CHECK(!mask || Broadcast(mask->dims(), scores) == scores, "mask has shape ", mask->dims(),
            "; expected one that broadcasts to ", scores);
  *out = {q.dtype(), result};
}

}  // namespace phi
