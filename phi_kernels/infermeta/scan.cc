#include <climits>

#include "gradients.h"
#include "phi/infermeta/reduction_geometry.h"
#include "phi/ops/argmax.h"
#include "phi/ops/argsort.h"
#include "phi/ops/argsort_grad.h"
#include "phi/ops/cumprod.h"
#include "phi/ops/cumprod_grad.h"
#include "phi/ops/cumsum.h"
#include "phi/ops/cumsum_grad.h"
#include "phi/ops/logcumsumexp.h"
#include "phi/ops/topk.h"
#include "phi/ops/topk_grad.h"

namespace phi {
namespace {

int64_t WholeNumber(const char* name, const Scalar& value) {
  if (value.dtype() != DataType::INT64) {
    Throw(ErrorCode::kWrongType, name, " is a ", value.dtype(), "; expected an integer");
  }
  return value.to<int64_t>();
}

}  // namespace

void ArgExtremeInferMeta(const InferContext&, const MetaTensor& x, const Scalar& axis,
                         bool keepdims, bool flatten, DataType dtype, MetaTensor* out) {
  const Lines lines(x.dims(), WholeNumber("axis", axis), flatten);
  PHI_CHECK(lines.length > 0, "x has shape ", x.dims(), "; expected elements to choose from");
  PHI_CHECK(dtype == DataType::INT64 || (dtype == DataType::INT32 && lines.length <= INT_MAX),
            "dtype is ", dtype, "; expected int64, or int32 if it holds the indices");
  *out = {dtype, Reduction(x.dims(), {lines.axis}, keepdims, flatten).result};
}

void CumsumInferMeta(const InferContext&, const MetaTensor& x, const Scalar& axis, bool flatten,
                     bool /*exclusive*/, bool /*reverse*/, MetaTensor* out) {
  const Lines lines(x.dims(), WholeNumber("axis", axis), flatten);
  *out = {x.dtype(), flatten ? DDim{lines.length} : x.dims()};
}

void LogcumsumexpInferMeta(const InferContext& ctx, const MetaTensor& x, int axis, bool flatten,
                           bool exclusive, bool reverse, MetaTensor* out) {
  CumsumInferMeta(ctx, x, axis, flatten, exclusive, reverse, out);
}

void CumsumGradInferMeta(const InferContext& ctx, const MetaTensor& x, const MetaTensor& out_grad,
                         const Scalar& axis, bool flatten, bool exclusive, bool reverse,
                         MetaTensor* x_grad) {
  MetaTensor out;
  CumsumInferMeta(ctx, x, axis, flatten, exclusive, reverse, &out);
  ctx.CheckOneDataType();
  ctx.CheckShape(out_grad, out.dims(), kResultShape);
  InferGradient(x, x_grad);
}

void CumprodInferMeta(const InferContext&, const MetaTensor& x, int dim, bool /*exclusive*/,
                      bool /*reverse*/, MetaTensor* out) {
  const Lines checked(x.dims(), dim);
  *out = x;
}

void CumprodGradInferMeta(const InferContext& ctx, const MetaTensor& x, const MetaTensor& out,
                          const MetaTensor& out_grad, int dim, bool /*exclusive*/, bool /*reverse*/,
                          MetaTensor* x_grad) {
  const Lines checked(x.dims(), dim);
  ctx.CheckOneDataType();
  ctx.CheckShape(out, x.dims(), kResultShape);
  ctx.CheckShape(out_grad, x.dims(), kResultShape);
  InferGradient(x, x_grad);
}

void TopkInferMeta(const InferContext&, const MetaTensor& x, const Scalar& k, int axis,
                   bool /*largest*/, bool /*sorted*/, MetaTensor* out, MetaTensor* indices) {
  const Lines lines(x.dims(), axis);
  const int64_t count = WholeNumber("k", k), fewest = x.rank() == 0;
  PHI_CHECK(count >= fewest && count <= lines.length, "k is ", count, "; expected ", fewest, " to ",
            lines.length, " for axis ", axis, " of x ", x.dims());
  DDim dims = x.dims();
  if (x.rank() > 0) dims[lines.axis] = count;
  *out = {x.dtype(), dims};
  *indices = {DataType::INT64, dims};
}

void TopkGradInferMeta(const InferContext& ctx, const MetaTensor& x, const MetaTensor& indices,
                       const MetaTensor& out_grad, const Scalar& k, int axis, bool largest,
                       bool sorted, MetaTensor* x_grad) {
  MetaTensor out, places;
  TopkInferMeta(ctx, x, k, axis, largest, sorted, &out, &places);
  ctx.CheckShape(indices, out.dims(), kResultShape);
  ctx.CheckShape(out_grad, out.dims(), kResultShape);
  if (indices.dtype() != DataType::INT64 || out_grad.dtype() != x.dtype()) {
    Throw(ErrorCode::kWrongType, "indices is ", indices.dtype(), " and out_grad is ",
          out_grad.dtype(), "; expected int64 and ", x.dtype());
  }
  InferGradient(x, x_grad);
}

void ArgsortInferMeta(const InferContext&, const MetaTensor& x, int axis, bool /*descending*/,
                      bool /*stable*/, MetaTensor* out, MetaTensor* indices) {
  const Lines checked(x.dims(), axis);
  *out = x;
  *indices = {DataType::INT64, x.dims()};
}

void ArgsortGradInferMeta(const InferContext& ctx, const MetaTensor& indices, const MetaTensor& x,
                          const MetaTensor& out_grad, int axis, bool descending, bool stable,
                          MetaTensor* x_grad) {
  const Scalar all(Lines(x.dims(), axis).length);
  TopkGradInferMeta(ctx, x, indices, out_grad, all, axis, descending, stable, x_grad);
}

}  // namespace phi
