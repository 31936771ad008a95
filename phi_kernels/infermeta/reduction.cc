#include "gradients.h"
#include "phi/infermeta/reduction_geometry.h"
#include "phi/ops/all.h"
#include "phi/ops/logsumexp.h"
#include "phi/ops/logsumexp_grad.h"
#include "phi/ops/max.h"
#include "phi/ops/max_grad.h"
#include "phi/ops/mean.h"
#include "phi/ops/mean_grad.h"
#include "phi/ops/prod.h"
#include "phi/ops/sum.h"
#include "phi/ops/sum_grad.h"

namespace phi {

void SumInferMeta(const InferContext&, const MetaTensor& x, const IntArray& axis, DataType dtype,
                  bool keepdim, MetaTensor* out) {
  if (dtype == DataType::UNDEFINED) dtype = IsFloating(x.dtype()) ? x.dtype() : DataType::INT64;
  *out = {dtype, Reduction(x.dims(), axis.GetData(), keepdim).result};
}

void MeanInferMeta(const InferContext&, const MetaTensor& x, const IntArray& axis, bool keepdim,
                   MetaTensor* out) {
  const Reduction r(x.dims(), axis.GetData(), keepdim);
  PHI_CHECK(r.count > 0 || IsFloating(x.dtype()), "x is ", x,
            ", empty on a reduced axis; that mean is NaN, which no integer holds");
  *out = {x.dtype(), r.result};
}

void ExtremeInferMeta(const InferContext&, const MetaTensor& x, const IntArray& axis, bool keepdim,
                      MetaTensor* out) {
  const Reduction r(x.dims(), axis.GetData(), keepdim);
  PHI_CHECK(r.count > 0, "x has shape ", x.dims(), "; expected elements on each reduced axis");
  *out = {x.dtype(), r.result};
}

void ProdInferMeta(const InferContext&, const MetaTensor& x, const IntArray& axis, bool keepdim,
                   bool reduce_all, MetaTensor* out) {
  *out = {x.dtype(), Reduction(x.dims(), axis.GetData(), keepdim, reduce_all).result};
}

void LogsumexpInferMeta(const InferContext& ctx, const MetaTensor& x, const std::vector<int>& axis,
                        bool keepdim, bool reduce_all, MetaTensor* out) {
  ProdInferMeta(ctx, x, std::vector<int64_t>(axis.begin(), axis.end()), keepdim, reduce_all, out);
}

void TruthInferMeta(const InferContext&, const MetaTensor& x, const std::vector<int64_t>& axis,
                    bool keepdim, MetaTensor* out) {
  *out = {DataType::BOOL, Reduction(x.dims(), axis, keepdim).result};
}

// out_grad has the dtype of the sum, which need not be that of x.
void SumGradInferMeta(const InferContext& ctx, const MetaTensor& x, const MetaTensor& out_grad,
                      const IntArray& axis, bool keepdim, bool reduce_all, MetaTensor* x_grad) {
  const Reduction r(x.dims(), axis.GetData(), keepdim, reduce_all);
  ctx.CheckShape(out_grad, r.result, kResultShape);
  InferGradient(x, x_grad);
}

void MeanGradInferMeta(const InferContext& ctx, const MetaTensor& x, const MetaTensor& out_grad,
                       const IntArray& axis, bool keepdim, bool reduce_all, MetaTensor* x_grad) {
  ctx.CheckOneDataType();
  SumGradInferMeta(ctx, x, out_grad, axis, keepdim, reduce_all, x_grad);
}

void ReduceGradInferMeta(const InferContext& ctx, const MetaTensor& x, const MetaTensor& out,
                         const MetaTensor& out_grad, const IntArray& axis, bool keepdim,
                         bool reduce_all, MetaTensor* x_grad) {
  MeanGradInferMeta(ctx, x, out_grad, axis, keepdim, reduce_all, x_grad);
  ctx.CheckShape(out, out_grad.dims(), kResultShape);
}

void LogsumexpGradInferMeta(const InferContext& ctx, const MetaTensor& x, const MetaTensor& out,
                            const MetaTensor& out_grad, const std::vector<int>& axis, bool keepdim,
                            bool reduce_all, MetaTensor* x_grad) {
  ReduceGradInferMeta(ctx, x, out, out_grad, std::vector<int64_t>(axis.begin(), axis.end()),
                      keepdim, reduce_all, x_grad);
}

}  // namespace phi
