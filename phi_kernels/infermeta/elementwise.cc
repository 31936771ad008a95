#include "phi/infermeta/elementwise.h"

#include <cmath>

#include "gradients.h"
#include "phi/infermeta/shapes.h"
#include "phi/ops/add.h"
#include "phi/ops/add_grad.h"
#include "phi/ops/add_n.h"
#include "phi/ops/add_n_grad.h"
#include "phi/ops/clip.h"
#include "phi/ops/divide_grad.h"
#include "phi/ops/elu_grad.h"
#include "phi/ops/equal.h"
#include "phi/ops/fused_elementwise_add.h"
#include "phi/ops/fused_softplus.h"
#include "phi/ops/hardtanh.h"
#include "phi/ops/isnan.h"
#include "phi/ops/maximum_grad.h"
#include "phi/ops/pow.h"
#include "phi/ops/prelu.h"
#include "phi/ops/prelu_grad.h"
#include "phi/ops/relu.h"
#include "phi/ops/relu_grad.h"
#include "phi/ops/scale.h"
#include "phi/ops/selu_grad.h"
#include "phi/ops/sgd.h"
#include "phi/ops/where.h"
#include "phi/ops/where_grad.h"

namespace phi {

inline namespace rt {

DDim PReluAlphaDims(const DDim& x, const std::string& data_format, const std::string& mode) {
  const bool channels_last =
      data_format == "NLC" || data_format == "NHWC" || data_format == "NDHWC";
  PHI_CHECK(channels_last || data_format == "NC" || data_format == "NCL" || data_format == "NCHW" ||
                data_format == "NCDHW",
            "data_format is '", data_format,
            "'; expected NC, NCL, NCHW, NCDHW, NLC, NHWC or NDHWC");
  if (mode == "all") return {};
  PHI_CHECK(mode == "channel" || mode == "element", "mode is '", mode,
            "'; expected 'all', 'channel' or 'element'");
  const int least = mode == "channel" ? 2 : 1;
  PHI_CHECK(x.size() >= least, "x has shape ", x, "; mode '", mode, "' needs a rank of at least ",
            least);
  if (mode == "element") return x.Slice(1, x.size());
  if (channels_last) return {x[x.size() - 1]};
  DDim dims = DDim::Filled(x.size() - 1, 1);
  dims[0] = x[1];
  return dims;
}

int TrailingAxes(const DDim& own, const DDim& other, int axis) {
  const int spare = other.size() - own.size();
  if (axis == -1 || spare < 0) return 0;
  PHI_CHECK(axis >= 0 && axis <= spare, "axis is ", axis, "; expected -1 to ", spare,
            " for the shapes ", own, " and ", other);
  return spare - axis;
}

DDim AddedAxes(const std::vector<int>& axes, int rank) {
  const int total = rank + static_cast<int>(axes.size());
  DDim added;
  for (int given : axes) {
    const int axis = given < 0 ? given + total : given;
    PHI_CHECK(axis >= 0 && axis < total && !std::count(added.begin(), added.end(), axis),
              "fused_unsqueeze2_axes is ", axes, "; expected different axes of a ", total,
              "-d result");
    added.insert(std::count_if(added.begin(), added.end(), [&](int64_t a) { return a < axis; }),
                 axis);
  }
  return added;
}

Activation ActivationFromAttributes(const std::string& name, double alpha, double beta) {
  if (name.empty()) return {};
  Extras extras;
  extras.Set(extra::fuse_activation, name);
  if (alpha != 0 || beta != 0 || name == "leaky_relu") {
    extras.Set(extra::fuse_alpha, alpha);
    extras.Set(extra::fuse_beta, beta);
  }
  return ResolveEpilogue(extras).activation;
}

}  // namespace rt

namespace {

bool IsWhole(double value) { return value == std::trunc(value); }

}  // namespace

void UnchangedInferMeta(const InferContext&, const MetaTensor& x, MetaTensor* out) { *out = x; }

void UnchangedGradInferMeta(const InferContext& ctx, const MetaTensor& out,
                            const MetaTensor& out_grad, MetaTensor* x_grad) {
  ctx.CheckOneDataType();
  ctx.CheckShape(out_grad, out.dims(), kResultShape);
  InferGradient(out, x_grad);
}

void ElementwiseInferMeta(const InferContext& ctx, const MetaTensor& x, const MetaTensor& y,
                          MetaTensor* out) {
  ctx.CheckOneDataType();
  const auto dims = Broadcast(x.dims(), y.dims());
  PHI_CHECK(dims, "x ", x.dims(), " and y ", y.dims(),
            " do not broadcast; from the last axis on, sizes must be equal or 1");
  *out = {x.dtype(), *dims};
}

void ElementwiseGradInferMeta(const InferContext& ctx, const MetaTensor& x, const MetaTensor& y,
                              const MetaTensor& out_grad, int axis, MetaTensor* x_grad,
                              MetaTensor* y_grad) {
  PHI_CHECK(axis == -1, "axis is ", axis,
            "; expected -1, as the forward call broadcasts like NumPy");
  MetaTensor out;
  ElementwiseInferMeta(ctx, x, y, &out);
  ctx.CheckShape(out_grad, out.dims(), kResultShape);
  InferGradient(x, x_grad);
  InferGradient(y, y_grad);
}

void DivideGradInferMeta(const InferContext& ctx, const MetaTensor& x, const MetaTensor& y,
                         const MetaTensor& out, const MetaTensor& out_grad, int axis,
                         MetaTensor* x_grad, MetaTensor* y_grad) {
  ElementwiseGradInferMeta(ctx, x, y, out_grad, axis, x_grad, y_grad);
  ctx.CheckShape(out, out_grad.dims(), kResultShape);
}

void UnchangedGradFromBothInferMeta(const InferContext& ctx, const MetaTensor& x,
                                    const MetaTensor& out, const MetaTensor& out_grad,
                                    MetaTensor* x_grad) {
  ctx.CheckShape(out, x.dims(), kResultShape);
  UnchangedGradInferMeta(ctx, x, out_grad, x_grad);
}

// For the gradients that take nothing but out_grad.
void OutGradInferMeta(const InferContext&, const MetaTensor& out_grad, MetaTensor* x_grad) {
  InferGradient(out_grad, x_grad);
}

void BroadcastGradInferMeta(const InferContext& ctx, const MetaTensor& x, const MetaTensor& y,
                            const MetaTensor& out_grad, MetaTensor* x_grad, MetaTensor* y_grad) {
  ElementwiseGradInferMeta(ctx, x, y, out_grad, -1, x_grad, y_grad);
}

void PredicateInferMeta(const InferContext&, const MetaTensor& x, MetaTensor* out) {
  *out = {DataType::BOOL, x.dims()};
}

void CompareInferMeta(const InferContext& ctx, const MetaTensor& x, const MetaTensor& y,
                      MetaTensor* out) {
  ElementwiseInferMeta(ctx, x, y, out);
  *out = {DataType::BOOL, out->dims()};
}

void ClipInferMeta(const InferContext&, const MetaTensor& x, const Scalar& min, const Scalar& max,
                   MetaTensor* out) {
  const double low = min.to<double>(), high = max.to<double>();
  PHI_CHECK(!std::isnan(low) && !std::isnan(high), "min and max are ", low, " and ", high,
            "; expected numbers, and an infinity for no bound");
  if (!IsFloating(x.dtype())) {
    const double span = std::ldexp(1.0, 8 * SizeOf(x.dtype()));
    const double lowest = x.dtype() == DataType::UINT8 ? 0 : -span / 2;
    PHI_CHECK(IsWhole(low) && IsWhole(high) && low <= lowest + span - 1 && high >= lowest,
              "min and max are ", low, " and ", high, "; expected whole numbers that leave some ",
              x.dtype(), " value between them");
  }
  *out = x;
}

void HardTanhInferMeta(const InferContext&, const MetaTensor& x, double t_min, double t_max,
                       MetaTensor* out) {
  PHI_CHECK(!std::isnan(t_min) && !std::isnan(t_max), "t_min and t_max are ", t_min, " and ", t_max,
            "; expected numbers, and an infinity for no bound");
  *out = x;
}

void SeluGradInferMeta(const InferContext& ctx, const MetaTensor& out, const MetaTensor& out_grad,
                       double scale, double alpha, MetaTensor* x_grad) {
  PHI_CHECK(scale >= 0 && alpha >= 0, "scale and alpha are ", scale, " and ", alpha,
            "; expected neither to be negative, as the sign of out stands for that of x");
  UnchangedGradInferMeta(ctx, out, out_grad, x_grad);
}

void PowInferMeta(const InferContext&, const MetaTensor& x, const Scalar& y, MetaTensor* out) {
  const double power = y.to<double>();
  PHI_CHECK(IsFloating(x.dtype()) || y.dtype() != DataType::FLOAT64 ||
                (std::fabs(power) < 0x1p63 && IsWhole(power)),
            "y is ", power, "; expected a whole number that fits int64, as x is ", x.dtype());
  *out = x;
}

void ScaleInferMeta(const InferContext&, const MetaTensor& x, const Scalar& scale,
                    const Scalar& bias, MetaTensor* out) {
  const double factor = scale.to<double>(), term = bias.to<double>();
  PHI_CHECK(IsFloating(x.dtype()) || (std::isfinite(factor) && std::isfinite(term)),
            "scale and bias are ", factor, " and ", term, "; expected finite numbers, as x is ",
            x.dtype());
  *out = x;
}

void PReluInferMeta(const InferContext& ctx, const MetaTensor& x, const MetaTensor& alpha,
                    const std::string& data_format, const std::string& mode, MetaTensor* out) {
  ctx.CheckOneDataType();
  const int64_t count = product(PReluAlphaDims(x.dims(), data_format, mode));
  PHI_CHECK(alpha.numel() == count, "alpha has shape ", alpha.dims(), "; expected a size of ",
            count, " for x ", x.dims(), " in mode '", mode, "'");
  *out = x;
}

void PReluGradInferMeta(const InferContext& ctx, const MetaTensor& x, const MetaTensor& alpha,
                        const MetaTensor& out_grad, const std::string& data_format,
                        const std::string& mode, MetaTensor* x_grad, MetaTensor* alpha_grad) {
  MetaTensor out;
  PReluInferMeta(ctx, x, alpha, data_format, mode, &out);
  UnchangedGradInferMeta(ctx, x, out_grad, x_grad);
  InferGradient(alpha, alpha_grad);
}

void AddNInferMeta(const InferContext& ctx, const std::vector<const MetaTensor*>& inputs,
                   MetaTensor* out) {
  PHI_CHECK(!inputs.empty(), "inputs is empty; expected at least one tensor");
  ctx.CheckOneDataType();
  for (const MetaTensor* input : inputs) {
    ctx.CheckShape(*input, inputs[0]->dims(), "the shape of the first");
  }
  *out = *inputs[0];
}

void AddNGradInferMeta(const InferContext& ctx, const std::vector<const MetaTensor*>& inputs,
                       const MetaTensor& out_grad, std::vector<MetaTensor>* inputs_grad) {
  MetaTensor out;
  AddNInferMeta(ctx, inputs, &out);
  ctx.CheckShape(out_grad, out.dims(), kResultShape);
  if (inputs_grad) inputs_grad->assign(inputs.size(), out);
}

void WhereInferMeta(const InferContext&, const MetaTensor& condition, const MetaTensor& x,
                    const MetaTensor& y, MetaTensor* out) {
  if (condition.dtype() != DataType::BOOL) {
    Throw(ErrorCode::kWrongType, "condition is ", condition.dtype(), "; expected bool");
  }
  if (x.dtype() != y.dtype()) {
    Throw(ErrorCode::kWrongType, "y is ", y.dtype(), " but x is ", x.dtype(),
          "; cast them to one dtype");
  }
  auto dims = Broadcast(x.dims(), y.dims());
  if (dims) dims = Broadcast(condition.dims(), *dims);
  PHI_CHECK(dims, "condition ", condition.dims(), ", x ", x.dims(), " and y ", y.dims(),
            " do not broadcast; from the last axis on, sizes must be equal or 1");
  *out = {x.dtype(), *dims};
}

void WhereGradInferMeta(const InferContext& ctx, const MetaTensor& condition, const MetaTensor& x,
                        const MetaTensor& y, const MetaTensor& out_grad, MetaTensor* x_grad,
                        MetaTensor* y_grad) {
  MetaTensor out;
  WhereInferMeta(ctx, condition, x, y, &out);
  if (out_grad.dtype() != x.dtype()) {
    Throw(ErrorCode::kWrongType, "out_grad is ", out_grad.dtype(), " but x is ", x.dtype(),
          "; cast them to one dtype");
  }
  ctx.CheckShape(out_grad, out.dims(), kResultShape);
  InferGradient(x, x_grad);
  InferGradient(y, y_grad);
}

void SgdInferMeta(const InferContext& ctx, const MetaTensor& param, const MetaTensor& learning_rate,
                  const MetaTensor& grad, MetaTensor* param_out) {
  const bool has_wider_rate = SizeOf(param.dtype()) == 2 && grad.dtype() == param.dtype() &&
                              learning_rate.dtype() == DataType::FLOAT32;
  if (!has_wider_rate) ctx.CheckOneDataType();
  PHI_CHECK(learning_rate.numel() == 1, "learning_rate has shape ", learning_rate.dims(),
            "; expected one element");
  ctx.CheckShape(grad, param.dims(), "the shape of param");
  *param_out = param;
}

void FusedActivationInferMeta(const InferContext&, const MetaTensor& x,
                              const std::string& fuse_activation, double fuse_alpha,
                              double fuse_beta, MetaTensor* out) {
  ActivationFromAttributes(fuse_activation, fuse_alpha, fuse_beta);
  *out = x;
}

void FusedElementwiseInferMeta(const InferContext& ctx, const MetaTensor& x, const MetaTensor& y,
                               int axis, const std::string& fuse_activation, double fuse_alpha,
                               double fuse_beta, double fused_output_scale,
                               const std::vector<int>& fused_unsqueeze2_axes, double scale_x,
                               double scale_y, double scale_out, MetaTensor* out) {
  ActivationFromAttributes(fuse_activation, fuse_alpha, fuse_beta);
  for (const auto& [name, scale] :
       {std::pair{"scale_x", scale_x}, {"scale_y", scale_y}, {"scale_out", scale_out}}) {
    PHI_CHECK(std::isfinite(scale) && scale != 0, name, " is ", scale,
              "; expected a finite number other than 0");
  }
  PHI_CHECK(std::isfinite(fused_output_scale), "fused_output_scale is ", fused_output_scale,
            "; expected a finite number");
  const auto lined_up = [&](const MetaTensor& own, const MetaTensor& other) {
    DDim dims = own.dims();
    for (int i = TrailingAxes(dims, other.dims(), axis); i > 0; --i) dims.push_back(1);
    return MetaTensor(own.dtype(), dims);
  };
  ElementwiseInferMeta(ctx, lined_up(x, y), lined_up(y, x), out);
  DDim dims = out->dims();
  for (int64_t added : AddedAxes(fused_unsqueeze2_axes, dims.size())) dims.insert(added, 1);
  *out = {x.dtype(), dims};
}

}  // namespace phi
