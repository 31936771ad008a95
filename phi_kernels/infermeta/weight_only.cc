#include "argument_checks.h"
#include "phi/infermeta/epilogue.h"
#include "phi/ops/weight_only_matmul.h"

namespace phi {

void WeightOnlyMatmulInferMeta(const InferContext& ctx, const MetaTensor& x,
                               const MetaTensor& weight, const MetaTensor& scale,
                               const MetaTensor* zero_point, const MetaTensor* bias, int bits,
                               int64_t block_size, MetaTensor* out) {
  PHI_CHECK(bits == 2 || bits == 4 || bits == 8, "bits is ", bits, "; expected 2, 4 or 8");
  PHI_CHECK(block_size > 0, "block_size is ", block_size, "; expected at least 1");
  PHI_CHECK(x.rank() > 0, "x is 0-d; expected at least one axis");
  if (weight.dtype() != DataType::UINT8) {
    Throw(ErrorCode::kWrongType, "weight is ", weight.dtype(), "; expected uint8");
  }
  DDim dims = x.dims();
  const int64_t depth = dims[x.rank() - 1];
  const auto parts = [&](int64_t size) { return depth / size + (depth % size != 0); };
  PHI_CHECK(weight.rank() == 2 && weight.dims()[1] >= parts(8 / bits), "weight has shape ",
            weight.dims(), "; expected a matrix with at least ", parts(8 / bits),
            " bytes in a row, for x ", x.dims(), " and ", bits, " bits");
  const int64_t columns = weight.dims()[0];
  for (const MetaTensor* each : {&scale, zero_point}) {
    if (!each) continue;
    ctx.CheckShape(*each, {columns, parts(block_size)}, "one for each block of each row of weight");
    CheckSameDataType(ctx, *each, x);
  }
  if (bias) {
    ctx.CheckShape(*bias, {columns}, "one for each row of weight");
    CheckSameDataType(ctx, *bias, x);
  }
  ResolveEpilogue(ctx.extras());
  dims[x.rank() - 1] = columns;
  *out = {x.dtype(), dims};
}

}  // namespace phi
