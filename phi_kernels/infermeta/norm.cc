#include <cmath>

#include "argument_checks.h"
#include "gradients.h"
#include "phi/infermeta/batch_norm_geometry.h"
#include "phi/infermeta/norm_geometry.h"
#include "phi/ops/add_norm.h"
#include "phi/ops/group_norm.h"
#include "phi/ops/group_norm_grad.h"
#include "phi/ops/instance_norm.h"
#include "phi/ops/instance_norm_grad.h"
#include "phi/ops/layer_norm.h"
#include "phi/ops/layer_norm_grad.h"
#include "phi/ops/lrn.h"
#include "phi/ops/lrn_grad.h"
#include "phi/ops/rms_norm.h"
#include "phi/ops/rms_norm_grad.h"

namespace phi {
namespace {

constexpr const char* kStatisticShape = "the shape of the forward call's statistics";

void CheckHasChannels(const DDim& x) {
  PHI_CHECK(x.size() >= 2, "x has shape ", x, "; expected a batch axis and a channel axis");
}

void CheckEpsilon(double epsilon) {
  PHI_CHECK(epsilon >= 0 && std::isfinite(epsilon), "epsilon is ", epsilon,
            "; expected a finite number, not negative");
}

void CheckShapes(const InferContext& ctx, std::initializer_list<const MetaTensor*> inputs,
                 const DDim& wanted, const char* meaning) {
  for (const MetaTensor* input : inputs) {
    if (input) ctx.CheckShape(*input, wanted, meaning);
  }
}

// Beside a 16-bit x, scale and bias may be float32.
void CheckTypes(const InferContext& ctx, const MetaTensor& x, const MetaTensor* scale,
                const MetaTensor* bias, const MetaTensor* out_grad = nullptr) {
  const bool half = x.dtype() == DataType::FLOAT16 || x.dtype() == DataType::BFLOAT16;
  for (const MetaTensor* input : {scale, bias, out_grad}) {
    if (!input || input->dtype() == x.dtype()) continue;
    if (half && input != out_grad && input->dtype() == DataType::FLOAT32) continue;
    Throw(ErrorCode::kWrongType, ctx.NameOf(*input), " is ", input->dtype(), " but x is ",
          x.dtype(), "; cast them to one dtype");
  }
}

// Returns the shape and dtype of a tensor with one value for each channel.
MetaTensor CheckNorm(const InferContext& ctx, const NormGeometry& g, const MetaTensor& x,
                     const MetaTensor* scale, const MetaTensor* bias, double epsilon) {
  CheckTypes(ctx, x, scale, bias);
  CheckEpsilon(epsilon);
  const DDim channels{g.groups * g.channels};
  CheckShapes(ctx, {scale, bias}, channels, "one for each channel of x");
  return {scale ? scale->dtype() : x.dtype(), channels};
}

int FirstRmsNormAxis(const DDim& x, const MetaTensor* scale,
                     const std::vector<int64_t>& normalized_shape) {
  PHI_CHECK(x.size() > 0, "x is 0-d; expected at least one axis");
  if (normalized_shape.empty()) {
    return x.size() - std::clamp<int>(scale ? scale->rank() : 1, 1, x.size());
  }
  const DDim wanted = ToDims("normalized_shape", normalized_shape);
  const int axis = x.size() - wanted.size();
  PHI_CHECK(axis >= 0 && x.Slice(axis, x.size()) == wanted, "normalized_shape is ", wanted,
            "; expected the last sizes of x ", x);
  return axis;
}

}  // namespace

NormGeometry rt::ResolveLayerNorm(const DDim& x, int begin_norm_axis) {
  const int rank = x.size();
  PHI_CHECK(rank > 0, "x is 0-d; expected at least one axis");
  PHI_CHECK(begin_norm_axis >= -rank && begin_norm_axis < rank, "begin_norm_axis is ",
            begin_norm_axis, "; expected ", -rank, " to ", rank - 1, " for x ", x);
  const int axis = begin_norm_axis + (begin_norm_axis < 0 ? rank : 0);
  return {product(x.Slice(0, axis)), 1, product(x.Slice(axis, rank)), 1};
}

NormGeometry rt::ResolveRmsNorm(const DDim& x, const MetaTensor* scale,
                                const std::vector<int64_t>& normalized_shape) {
  NormGeometry g = ResolveLayerNorm(x, FirstRmsNormAxis(x, scale, normalized_shape));
  g.centered = false;
  return g;
}

NormGeometry rt::ResolveInstanceNorm(const DDim& x) {
  CheckHasChannels(x);
  return {x[0], x[1], 1, product(x.Slice(2, x.size()))};
}

NormGeometry rt::ResolveGroupNorm(const DDim& x, int groups, const std::string& data_format) {
  CheckHasChannels(x);
  const ChannelFormat format = BatchNormFormat(data_format);
  const DDim image = format.ToChannelsFirst(x);
  PHI_CHECK(groups > 0 && image[1] % groups == 0, "groups is ", groups,
            "; expected a positive divisor of the ", image[1], " channels of x");
  return {image[0], groups, image[1] / groups, product(image.Slice(2, x.size())), format};
}

ChannelFormat rt::LrnFormat(const std::string& data_format) {
  return data_format == "AnyLayout" ? ChannelFormat{} : BatchNormFormat(data_format);
}

void AddNormInferMeta(const InferContext& ctx, const MetaTensor& x, const MetaTensor& residual,
                      const MetaTensor* scale, const MetaTensor* bias, double epsilon,
                      bool /*centered*/, MetaTensor* out, MetaTensor* total) {
  ctx.CheckOneDataType();
  ctx.CheckShape(residual, x.dims(), "the shape of x");
  CheckNorm(ctx, ResolveLayerNorm(x.dims(), -1), x, scale, bias, epsilon);
  *out = *total = x;
}

void LayerNormInferMeta(const InferContext& ctx, const MetaTensor& x, const MetaTensor* scale,
                        const MetaTensor* bias, double epsilon, int begin_norm_axis,
                        MetaTensor* out, MetaTensor* mean, MetaTensor* variance) {
  const NormGeometry g = ResolveLayerNorm(x.dims(), begin_norm_axis);
  CheckTypes(ctx, x, scale, bias);
  CheckEpsilon(epsilon);
  const int axis = (begin_norm_axis + x.rank()) % x.rank();
  for (const MetaTensor* input : {scale, bias}) {
    if (!input || input->dims() == DDim{g.channels}) continue;
    ctx.CheckShape(*input, x.dims().Slice(axis, x.rank()),
                   "the normalised axes, or those flattened");
  }
  *out = x;
  *mean = *variance = {x.dtype(), x.dims().Slice(0, axis)};
}

void LayerNormGradInferMeta(const InferContext& ctx, const MetaTensor& x, const MetaTensor* scale,
                            const MetaTensor* bias, const MetaTensor* mean,
                            const MetaTensor* variance, const MetaTensor& out_grad, double epsilon,
                            int begin_norm_axis, MetaTensor* x_grad, MetaTensor* scale_grad,
                            MetaTensor* bias_grad) {
  MetaTensor out, statistic;
  LayerNormInferMeta(ctx, x, scale, bias, epsilon, begin_norm_axis, &out, &statistic, &statistic);
  CheckShapes(ctx, {mean, variance}, statistic.dims(), kStatisticShape);
  ctx.CheckShape(out_grad, x.dims(), kResultShape);
  CheckTypes(ctx, x, scale, bias, &out_grad);
  const MetaTensor flat(x.dtype(), {ResolveLayerNorm(x.dims(), begin_norm_axis).channels});
  InferGradient(x, x_grad);
  InferGradient(scale ? *scale : flat, scale_grad);
  InferGradient(bias ? *bias : flat, bias_grad);
}

void RmsNormInferMeta(const InferContext& ctx, const MetaTensor& x, const MetaTensor* scale,
                      const std::vector<int64_t>& normalized_shape, double epsilon, MetaTensor* y,
                      MetaTensor* invvar) {
  const int axis = FirstRmsNormAxis(x.dims(), scale, normalized_shape);
  CheckTypes(ctx, x, scale, nullptr);
  CheckEpsilon(epsilon);
  CheckShapes(ctx, {scale}, x.dims().Slice(axis, x.rank()), "the normalised axes");
  *y = x;
  *invvar = {x.dtype() == DataType::FLOAT64 ? x.dtype() : DataType::FLOAT32,
             x.dims().Slice(0, axis)};
}

void RmsNormGradInferMeta(const InferContext& ctx, const MetaTensor& x, const MetaTensor* scale,
                          const MetaTensor* invvar, const MetaTensor& y_grad,
                          const std::vector<int64_t>& normalized_shape, double epsilon,
                          MetaTensor* x_grad, MetaTensor* scale_grad) {
  MetaTensor y, statistic;
  RmsNormInferMeta(ctx, x, scale, normalized_shape, epsilon, &y, &statistic);
  CheckShapes(ctx, {invvar}, statistic.dims(), kStatisticShape);
  ctx.CheckShape(y_grad, x.dims(), kResultShape);
  CheckTypes(ctx, x, scale, nullptr, &y_grad);
  const MetaTensor normalised(x.dtype(), x.dims().Slice(statistic.rank(), x.rank()));
  InferGradient(x, x_grad);
  InferGradient(scale ? *scale : normalised, scale_grad);
}

void InstanceNormInferMeta(const InferContext& ctx, const MetaTensor& x, const MetaTensor* scale,
                           const MetaTensor* bias, double epsilon, MetaTensor* y,
                           MetaTensor* saved_mean, MetaTensor* saved_variance) {
  const NormGeometry g = ResolveInstanceNorm(x.dims());
  CheckNorm(ctx, g, x, scale, bias, epsilon);
  *y = x;
  *saved_mean = *saved_variance = {x.dtype(), {g.rows()}};
}

void InstanceNormGradInferMeta(const InferContext& ctx, const MetaTensor& x,
                               const MetaTensor* scale, const MetaTensor* saved_mean,
                               const MetaTensor* saved_variance, const MetaTensor& y_grad,
                               double epsilon, MetaTensor* x_grad, MetaTensor* scale_grad,
                               MetaTensor* bias_grad) {
  const NormGeometry g = ResolveInstanceNorm(x.dims());
  const MetaTensor per_channel = CheckNorm(ctx, g, x, scale, nullptr, epsilon);
  CheckShapes(ctx, {saved_mean, saved_variance}, {g.rows()}, kStatisticShape);
  ctx.CheckShape(y_grad, x.dims(), kResultShape);
  CheckTypes(ctx, x, scale, nullptr, &y_grad);
  InferGradient(x, x_grad);
  InferGradient(per_channel, scale_grad);
  InferGradient(per_channel, bias_grad);
}

void GroupNormInferMeta(const InferContext& ctx, const MetaTensor& x, const MetaTensor* scale,
                        const MetaTensor* bias, double epsilon, int groups,
                        const std::string& data_format, MetaTensor* y, MetaTensor* mean,
                        MetaTensor* variance) {
  const NormGeometry g = ResolveGroupNorm(x.dims(), groups, data_format);
  CheckNorm(ctx, g, x, scale, bias, epsilon);
  *y = x;
  *mean = *variance = {x.dtype(), {g.samples, g.groups}};
}

void GroupNormGradInferMeta(const InferContext& ctx, const MetaTensor& x, const MetaTensor* scale,
                            const MetaTensor* bias, const MetaTensor* y, const MetaTensor* mean,
                            const MetaTensor* variance, const MetaTensor& y_grad, double epsilon,
                            int groups, const std::string& data_format, MetaTensor* x_grad,
                            MetaTensor* scale_grad, MetaTensor* bias_grad) {
  const NormGeometry g = ResolveGroupNorm(x.dims(), groups, data_format);
  const MetaTensor per_channel = CheckNorm(ctx, g, x, scale, bias, epsilon);
  CheckShapes(ctx, {mean, variance}, {g.samples, g.groups}, kStatisticShape);
  CheckShapes(ctx, {y, &y_grad}, x.dims(), kResultShape);
  CheckTypes(ctx, x, scale, bias, &y_grad);
  InferGradient(x, x_grad);
  InferGradient(per_channel, scale_grad);
  InferGradient(bias ? *bias : per_channel, bias_grad);
}

void LrnInferMeta(const InferContext&, const MetaTensor& x, int n, double k, double alpha,
                  double beta, const std::string& data_format, MetaTensor* out,
                  MetaTensor* mid_out) {
  CheckHasChannels(x.dims());
  LrnFormat(data_format);
  PHI_CHECK(n > 0, "n is ", n, "; expected a positive number of channels");
  for (const auto& [name, value] : {std::pair{"k", k}, {"alpha", alpha}, {"beta", beta}}) {
    PHI_CHECK(value >= 0 && std::isfinite(value), name, " is ", value,
              "; expected a finite number, not negative");
  }
  *out = *mid_out = x;
}

void LrnGradInferMeta(const InferContext& ctx, const MetaTensor& x, const MetaTensor& out,
                      const MetaTensor& mid_out, const MetaTensor& out_grad, int n, double k,
                      double alpha, double beta, const std::string& data_format,
                      MetaTensor* x_grad) {
  MetaTensor result;
  LrnInferMeta(ctx, x, n, k, alpha, beta, data_format, &result, &result);
  ctx.CheckOneDataType();
  CheckShapes(ctx, {&out, &mid_out, &out_grad}, x.dims(), kResultShape);
  InferGradient(x, x_grad);
}

}  // namespace phi
