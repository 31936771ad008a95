#include "phi/ops/batch_norm.h"

#include <cmath>

#include "gradients.h"
#include "phi/infermeta/batch_norm_geometry.h"
#include "phi/ops/batch_norm_grad.h"

namespace phi {
namespace {

// Returns the shape and dtype of a tensor with one value for each channel.
MetaTensor CheckBatchNorm(const InferContext& ctx, const MetaTensor& x,
                          std::initializer_list<const MetaTensor*> per_channel, double momentum,
                          double epsilon, const std::string& data_format) {
  ctx.CheckOneDataType();
  PHI_CHECK(x.rank() >= 2 && x.rank() <= 5, "x has shape ", x.dims(), "; expected 2 to 5 axes");
  PHI_CHECK(momentum >= 0 && momentum <= 1, "momentum is ", momentum, "; expected 0 to 1");
  PHI_CHECK(epsilon >= 0 && std::isfinite(epsilon), "epsilon is ", epsilon,
            "; expected a finite number, not negative");
  const DDim channels{BatchNormFormat(data_format).ToChannelsFirst(x.dims())[1]};
  for (const MetaTensor* input : per_channel) {
    if (input) ctx.CheckShape(*input, channels, "one for each channel of x");
  }
  return {x.dtype(), channels};
}

}  // namespace

ChannelFormat rt::BatchNormFormat(const std::string& data_format) {
  const bool last = data_format == "NHWC" || data_format == "NLC" || data_format == "NDHWC";
  PHI_CHECK(last || data_format == "NCHW" || data_format == "NC" || data_format == "NCL" ||
                data_format == "NCDHW",
            "data_format is '", data_format,
            "'; expected 'NC', 'NCL', 'NCHW', 'NCDHW', 'NLC', 'NHWC' or 'NDHWC'");
  return {last};
}

void BatchNormInferMeta(const InferContext& ctx, const MetaTensor& x, const MetaTensor& mean,
                        const MetaTensor& variance, const MetaTensor* scale, const MetaTensor* bias,
                        bool /*is_test*/, double momentum, double epsilon,
                        const std::string& data_format, bool /*use_global_stats*/,
                        bool /*trainable_statistics*/, MetaTensor* out, MetaTensor* mean_out,
                        MetaTensor* variance_out, MetaTensor* saved_mean,
                        MetaTensor* saved_variance, MetaTensor* reserve_space) {
  *mean_out = *variance_out = *saved_mean = *saved_variance =
      CheckBatchNorm(ctx, x, {&mean, &variance, scale, bias}, momentum, epsilon, data_format);
  *out = x;
  *reserve_space = {x.dtype(), {0}};
}

void BatchNormGradInferMeta(const InferContext& ctx, const MetaTensor& x, const MetaTensor* scale,
                            const MetaTensor* bias, const MetaTensor* mean_out,
                            const MetaTensor* variance_out, const MetaTensor& saved_mean,
                            const MetaTensor& saved_variance, const MetaTensor* /*reserve_space*/,
                            const MetaTensor& out_grad, double momentum, double epsilon,
                            const std::string& data_format, bool /*is_test*/,
                            bool /*use_global_stats*/, bool /*trainable_statistics*/,
                            MetaTensor* x_grad, MetaTensor* scale_grad, MetaTensor* bias_grad) {
  const MetaTensor per_channel =
      CheckBatchNorm(ctx, x, {scale, bias, mean_out, variance_out, &saved_mean, &saved_variance},
                     momentum, epsilon, data_format);
  ctx.CheckShape(out_grad, x.dims(), kResultShape);
  InferGradient(x, x_grad);
  InferGradient(per_channel, scale_grad);
  InferGradient(per_channel, bias_grad);
}

}  // namespace phi
