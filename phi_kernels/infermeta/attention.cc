#include "phi/ops/attention.h"

#include "phi/infermeta/shapes.h"
#include "phi/ops/column_view.h"
#include "phi/ops/grouped_attention.h"
#include "phi/ops/rotary_embedding.h"

namespace phi {
namespace {

void CheckAttentionRanks(const MetaTensor& q, const MetaTensor& k, const MetaTensor& v, int least) {
  PHI_CHECK(q.rank() >= least && k.rank() == q.rank() && v.rank() == q.rank(),
            "q, k and v have shapes ", q.dims(), ", ", k.dims(), " and ", v.dims(),
            "; expected the same number of axes, at least ", least);
}

void CheckEachBroadcastsTo(const InferContext& ctx, std::initializer_list<const MetaTensor*> inputs,
                           const DDim& dims) {
  for (const MetaTensor* input : inputs) {
    PHI_CHECK(!input || Broadcast(input->dims(), dims) == dims, ctx.NameOf(*input), " has shape ",
              input->dims(), "; expected one that broadcasts to ", dims);
  }
}

}  // namespace

void AttentionInferMeta(const InferContext& ctx, const MetaTensor& q, const MetaTensor& k,
                        const MetaTensor& v, const MetaTensor* mask, double /*scale*/,
                        int num_heads, MetaTensor* out) {
  ctx.CheckOneDataType();
  const int rank = q.rank(), rows = rank - 2, columns = rank - 1;
  CheckAttentionRanks(q, k, v, 2);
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
  CheckEachBroadcastsTo(ctx, {mask}, scores);
  *out = {q.dtype(), result};
}

void GroupedAttentionInferMeta(const InferContext& ctx, const MetaTensor& q, const MetaTensor& k,
                               const MetaTensor& v, const MetaTensor* mask,
                               const MetaTensor* condition, double /*scale*/, double /*fill_value*/,
                               int group_size, bool /*nan_as_zero*/, bool join_heads,
                               MetaTensor* out) {
  for (const MetaTensor* input : {&k, &v, mask, condition}) {
    const DataType wanted = input == condition ? DataType::BOOL : q.dtype();
    if (!input || input->dtype() == wanted) continue;
    Throw(ErrorCode::kWrongType, ctx.NameOf(*input), " is ", input->dtype(), "; expected ", wanted);
  }
  CheckAttentionRanks(q, k, v, group_size != 1 || join_heads ? 3 : 2);
  const int rank = q.rank(), heads = rank - 3, rows = rank - 2, columns = rank - 1;
  PHI_CHECK(group_size == 1 || (group_size > 1 && q.dims()[heads] % group_size == 0),
            "group_size is ", group_size, "; expected a divisor of the heads of q ", q.dims());
  PHI_CHECK(group_size == 1 || rank < DDim::kMaxRank, "q has ", rank,
            " axes; expected fewer, since its heads come in groups");
  DDim keys = q.dims(), result = q.dims(), scores = q.dims();
  keys[rows] = scores[columns] = k.dims()[rows];
  if (group_size > 1) keys[heads] /= group_size;
  DDim values = keys;
  values[columns] = result[columns] = v.dims()[columns];
  ctx.CheckShape(k, keys, "with the batch axes and the last axis of q, and a head for each group");
  ctx.CheckShape(v, values, "with all but the last axis of k");
  CheckEachBroadcastsTo(ctx, {mask, condition}, scores);
  *out = {q.dtype(), result};
  if (!join_heads) return;
  DDim joined = result.Slice(0, heads);
  joined.push_back(result[rows]);
  joined.push_back(result[heads] * result[columns]);
  *out = {q.dtype(), joined};
}

void RotaryEmbeddingInferMeta(const InferContext& ctx, const MetaTensor& x, const MetaTensor& cos,
                              const MetaTensor& sin, MetaTensor* out) {
  ctx.CheckOneDataType();
  PHI_CHECK(x.rank() > 0 && x.dims()[x.rank() - 1] % 2 == 0, "x has shape ", x.dims(),
            "; expected a last axis of even size");
  CheckEachBroadcastsTo(ctx, {&cos, &sin}, x.dims());
  *out = x;
}

void ColumnViewInferMeta(const InferContext&, const MetaTensor& x, int64_t start, int64_t stop,
                         int num_heads, MetaTensor* out) {
  const int last = x.rank() - 1, least = num_heads > 0 ? 2 : 1;
  PHI_CHECK(x.rank() >= least, "x has shape ", x.dims(), "; expected at least ", least, " axes");
  PHI_CHECK(0 <= start && start <= stop && stop <= x.dims()[last], "start is ", start,
            " and stop is ", stop, "; expected 0 <= start <= stop <= ", x.dims()[last]);
  DDim dims = x.dims();
  dims[last] = stop - start;
  PHI_CHECK(num_heads == 0 || (num_heads > 0 && dims[last] % num_heads == 0), "num_heads is ",
            num_heads, "; expected 0, or a divisor of the ", dims[last], " columns");
  if (num_heads > 0) {
    dims[last] /= num_heads;
    dims.insert(last - 1, num_heads);
  }
  *out = {x.dtype(), dims};
}

}  // namespace phi
