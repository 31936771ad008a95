#include "argument_checks.h"
#include "gradients.h"
#include "phi/infermeta/put_reduction.h"
#include "phi/infermeta/shapes.h"
#include "phi/ops/embedding.h"
#include "phi/ops/embedding_grad.h"
#include "phi/ops/gather.h"
#include "phi/ops/gather_grad.h"
#include "phi/ops/gather_nd.h"
#include "phi/ops/gather_nd_grad.h"
#include "phi/ops/one_hot.h"
#include "phi/ops/put_along_axis.h"
#include "phi/ops/put_along_axis_grad.h"
#include "phi/ops/scatter_nd_add.h"
#include "phi/ops/scatter_nd_add_grad.h"
#include "phi/ops/take_along_axis.h"
#include "phi/ops/take_along_axis_grad.h"
#include "phi/ops/tril.h"
#include "phi/ops/tril_grad.h"

namespace phi {
namespace {

void CheckLike(const char* name, const MetaTensor& tensor, const MetaTensor& wanted,
               const char* meaning) {
  if (tensor.dtype() != wanted.dtype()) {
    Throw(ErrorCode::kWrongType, name, " is ", tensor.dtype(), "; expected ", wanted.dtype());
  }
  PHI_CHECK(tensor.dims() == wanted.dims(), name, " has shape ", tensor.dims(), "; expected ",
            wanted.dims(), ", ", meaning);
}

DDim Joined(DDim dims, const DDim& more) {
  for (int64_t size : more) dims.push_back(size);
  return dims;
}

MetaTensor Gathered(const MetaTensor& x, const MetaTensor& index, int axis) {
  CheckIndices("index", index);
  PHI_CHECK(x.rank() > 0, "x is 0-d; expected at least one axis");
  PHI_CHECK(index.rank() < 2 || (index.rank() == 2 && index.dims()[1] == 1), "index has shape ",
            index.dims(), "; expected [], [N] or [N, 1]");
  axis = ResolveAxis(axis, x.rank());
  DDim dims = x.dims().Slice(0, axis);
  if (index.rank() > 0) dims.push_back(index.numel());
  return {x.dtype(), Joined(dims, x.dims().Slice(axis + 1, x.rank()))};
}

MetaTensor GatheredNd(const MetaTensor& x, const MetaTensor& index) {
  CheckIndices("index", index);
  const int last = index.rank() - 1;
  PHI_CHECK(last >= 0 && index.dims()[last] <= x.rank(), "index has shape ", index.dims(),
            "; expected a last axis of at most ", x.rank(), " coordinates, for x ", x.dims());
  return {x.dtype(),
          Joined(index.dims().Slice(0, last), x.dims().Slice(index.dims()[last], x.rank()))};
}

MetaTensor TakenAlongAxis(const MetaTensor& arr, const MetaTensor& indices, int axis) {
  CheckIndices("indices", indices);
  PHI_CHECK(arr.rank() > 0, "arr is 0-d; expected at least one axis");
  axis = ResolveAxis(axis, arr.rank());
  bool fits = indices.rank() == arr.rank();
  for (int i = 0; fits && i < arr.rank(); ++i) {
    fits = i == axis || indices.dims()[i] <= arr.dims()[i];
  }
  PHI_CHECK(fits, "indices has shape ", indices.dims(), "; expected the rank of arr ", arr.dims(),
            ", and no larger sizes except on axis ", axis);
  return {arr.dtype(), indices.dims()};
}

// The kernel, which checks the indices, does not run for an empty result.
void CheckRoom(const char* name, const MetaTensor& values, const char* target_name,
               const MetaTensor& target) {
  PHI_CHECK(target.numel() > 0 || values.numel() == 0, name, " has shape ", values.dims(),
            "; expected no element, as ", target_name, " ", target.dims(), " is empty");
}

void CheckPut(const MetaTensor& arr, const MetaTensor& indices, const MetaTensor& values, int axis,
              const std::string& reduce) {
  CheckLike("values", values, TakenAlongAxis(arr, indices, axis), "the shape of indices");
  CheckRoom("values", values, "arr", arr);
  if (ParsePutReduction(reduce) == PutReduction::kMean && !IsFloating(arr.dtype())) {
    Throw(ErrorCode::kWrongType, "arr is ", arr.dtype(), "; expected floats for reduce mean");
  }
}

MetaTensor Embedded(const MetaTensor& x, const MetaTensor& weight, int64_t padding_idx) {
  CheckIndices("x", x);
  PHI_CHECK(weight.rank() == 2, "weight has shape ", weight.dims(), "; expected 2 axes");
  PHI_CHECK(padding_idx >= -1 && padding_idx < weight.dims()[0], "padding_idx is ", padding_idx,
            "; expected -1 or a row of weight ", weight.dims());
  return {weight.dtype(), Joined(x.dims(), {weight.dims()[1]})};
}

void CheckMatrices(const char* name, const MetaTensor& x) {
  PHI_CHECK(x.rank() >= 2, name, " has shape ", x.dims(), "; expected at least 2 axes");
}

}  // namespace

PutReduction rt::ParsePutReduction(const std::string& reduce) {
  if (reduce == "assign") return PutReduction::kAssign;
  if (reduce == "add") return PutReduction::kAdd;
  if (reduce == "mul" || reduce == "multiply") return PutReduction::kMultiply;
  if (reduce == "mean") return PutReduction::kMean;
  if (reduce == "amin") return PutReduction::kMin;
  PHI_CHECK(reduce == "amax", "reduce is '", reduce,
            "'; expected assign, add, mul, multiply, mean, amin or amax");
  return PutReduction::kMax;
}

void GatherInferMeta(const InferContext&, const MetaTensor& x, const MetaTensor& index, int axis,
                     MetaTensor* out) {
  *out = Gathered(x, index, axis);
}

void GatherGradInferMeta(const InferContext&, const MetaTensor& x, const MetaTensor& index,
                         const MetaTensor& out_grad, int axis, MetaTensor* x_grad) {
  CheckLike("out_grad", out_grad, Gathered(x, index, axis), kResultShape);
  InferGradient(x, x_grad);
}

void GatherNdInferMeta(const InferContext&, const MetaTensor& x, const MetaTensor& index,
                       MetaTensor* out) {
  *out = GatheredNd(x, index);
}

void GatherNdGradInferMeta(const InferContext&, const MetaTensor& x, const MetaTensor& index,
                           const MetaTensor& out_grad, MetaTensor* x_grad) {
  CheckLike("out_grad", out_grad, GatheredNd(x, index), kResultShape);
  InferGradient(x, x_grad);
}

void ScatterNdAddInferMeta(const InferContext&, const MetaTensor& x, const MetaTensor& index,
                           const MetaTensor& updates, MetaTensor* out) {
  CheckLike("updates", updates, GatheredNd(x, index), "the shape that gather_nd would give");
  CheckRoom("updates", updates, "x", x);
  *out = x;
}

void ScatterNdAddGradInferMeta(const InferContext&, const MetaTensor& index,
                               const MetaTensor& updates, const MetaTensor& out_grad,
                               MetaTensor* x_grad, MetaTensor* updates_grad) {
  CheckLike("updates", updates, GatheredNd(out_grad, index), "the shape that gather_nd would give");
  InferGradient(out_grad, x_grad);
  InferGradient(updates, updates_grad);
}

void TakeAlongAxisInferMeta(const InferContext&, const MetaTensor& arr, const MetaTensor& indices,
                            int axis, MetaTensor* out) {
  *out = TakenAlongAxis(arr, indices, axis);
}

void TakeAlongAxisGradInferMeta(const InferContext&, const MetaTensor& arr,
                                const MetaTensor& indices, const MetaTensor& out_grad, int axis,
                                MetaTensor* arr_grad) {
  CheckLike("out_grad", out_grad, TakenAlongAxis(arr, indices, axis), kResultShape);
  InferGradient(arr, arr_grad);
}

void PutAlongAxisInferMeta(const InferContext&, const MetaTensor& arr, const MetaTensor& indices,
                           const MetaTensor& values, int axis, const std::string& reduce,
                           bool /*include_self*/, MetaTensor* out) {
  CheckPut(arr, indices, values, axis, reduce);
  *out = arr;
}

void PutAlongAxisGradInferMeta(const InferContext&, const MetaTensor& arr,
                               const MetaTensor& indices, const MetaTensor& values,
                               const MetaTensor& out, const MetaTensor& out_grad, int axis,
                               const std::string& reduce, bool /*include_self*/,
                               MetaTensor* arr_grad, MetaTensor* values_grad) {
  CheckPut(arr, indices, values, axis, reduce);
  CheckLike("out", out, arr, kResultShape);
  CheckLike("out_grad", out_grad, arr, kResultShape);
  InferGradient(arr, arr_grad);
  InferGradient(values, values_grad);
}

void EmbeddingInferMeta(const InferContext&, const MetaTensor& x, const MetaTensor& weight,
                        int64_t padding_idx, bool /*sparse*/, MetaTensor* out) {
  *out = Embedded(x, weight, padding_idx);
}

void EmbeddingGradInferMeta(const InferContext&, const MetaTensor& x, const MetaTensor& weight,
                            const MetaTensor& out_grad, int64_t padding_idx, bool /*sparse*/,
                            MetaTensor* weight_grad) {
  CheckLike("out_grad", out_grad, Embedded(x, weight, padding_idx), kResultShape);
  InferGradient(weight, weight_grad);
}

void OneHotInferMeta(const InferContext&, const MetaTensor& x, int64_t num_classes,
                     MetaTensor* out) {
  CheckIndices("x", x);
  PHI_CHECK(num_classes > 0, "num_classes is ", num_classes, "; expected at least 1");
  *out = {DataType::FLOAT32, Joined(x.dims(), {num_classes})};
}

void TriangleInferMeta(const InferContext&, const MetaTensor& x, int /*diagonal*/,
                       MetaTensor* out) {
  CheckMatrices("x", x);
  *out = x;
}

void TriangleGradInferMeta(const InferContext&, const MetaTensor& out_grad, int /*diagonal*/,
                           MetaTensor* x_grad) {
  CheckMatrices("out_grad", out_grad);
  InferGradient(out_grad, x_grad);
}

}  // namespace phi
