#include "matmul_shape.h"
#include "phi/infermeta/conv_geometry.h"
#include "phi/infermeta/epilogue.h"
#include "phi/infermeta/pool_geometry.h"
#include "phi/infermeta/precision.h"
#include "phi/infermeta/shapes.h"
#include "phi/ops/dequantize_affine.h"
#include "phi/ops/dynamic_quantize.h"
#include "phi/ops/quantize_affine.h"
#include "phi/ops/quantized_add.h"
#include "phi/ops/quantized_conv.h"
#include "phi/ops/quantized_matmul.h"
#include "phi/ops/quantized_pool2d.h"

namespace phi {
namespace {

// Checks the scales and zero points of one call. Those that are null pass.
class QuantizationChecks {
 public:
  explicit QuantizationChecks(const InferContext& ctx) : ctx_(ctx) {}

  void Integers(const MetaTensor& x) const { Require(IsQuantized(x.dtype()), x, "int8 or uint8"); }

  // Of the integers `x`, which may have `channels` of each.
  void Parameters(const MetaTensor& x, const MetaTensor* scale, const MetaTensor* zero_point,
                  int64_t channels = 1) const {
    Integers(x);
    if (scale) Require(scale->dtype() == DataType::FLOAT32, *scale, "float32");
    if (zero_point && zero_point->dtype() != x.dtype()) {
      Require(false, *zero_point, StrCat(x.dtype(), ", as ", ctx_.NameOf(x), " is"));
    }
    Count(scale, channels);
    Count(zero_point, channels);
  }

  void Count(const MetaTensor* parameter, int64_t channels) const {
    if (!parameter || parameter->numel() == 1) return;
    PHI_CHECK(channels != 1, ctx_.NameOf(*parameter), " has shape ", parameter->dims(),
              "; expected one value");
    ctx_.CheckShape(*parameter, {channels}, "one for each channel, or else one value");
  }

  // A result's scale and zero point, which says its dtype.
  void Target(const char* name, const MetaTensor* scale, const MetaTensor* zero_point) const {
    PHI_CHECK(!scale == !zero_point, "only one of ", name, "_scale and ", name,
              "_zero_point is given; expected both or neither");
    if (zero_point) Parameters(*zero_point, scale, zero_point);
  }

  void Addend(const char* name, const MetaTensor* addend, const MetaTensor* scale,
              const MetaTensor* zero_point, const DDim& dims) const {
    PHI_CHECK(addend || !(scale || zero_point), name, " has a scale or zero point but is missing");
    if (!addend) return;
    PHI_CHECK(scale, name, "_scale is missing; expected it with ", name);
    Parameters(*addend, scale, zero_point);
    ctx_.CheckShape(*addend, dims, "the shape of the result");
  }

  void Require(bool holds, const MetaTensor& x, std::string_view expected) const {
    if (holds) return;
    Throw(ErrorCode::kWrongType, ctx_.NameOf(x), " is ", x.dtype(), "; expected ", expected);
  }

 private:
  const InferContext& ctx_;
};

// As in ONNX, the axis means nothing to parameters of one value.
int64_t AffineChannels(const MetaTensor& x, const MetaTensor& scale, const MetaTensor* zero_point,
                       int axis) {
  const bool is_uniform = scale.numel() == 1 && (!zero_point || zero_point->numel() == 1);
  return is_uniform || x.rank() == 0 ? 1 : x.dims()[ResolveAxis(axis, x.rank())];
}

#define PHI_QUANTIZED_PRODUCT_PARAMETERS                                                  \
  const MetaTensor &x, const MetaTensor &weight, const MetaTensor *x_zero_point,          \
      const MetaTensor *weight_zero_point, const MetaTensor *x_scale,                     \
      const MetaTensor *weight_scale, const MetaTensor *bias, const MetaTensor *residual, \
      const MetaTensor *residual_scale, const MetaTensor *residual_zero_point,            \
      const MetaTensor *product_scale, const MetaTensor *product_zero_point,              \
      const MetaTensor *out_scale, const MetaTensor *out_zero_point
#define PHI_QUANTIZED_PRODUCT_ARGUMENTS                                                  \
  x, weight, x_zero_point, weight_zero_point, x_scale, weight_scale, bias, residual,     \
      residual_scale, residual_zero_point, product_scale, product_zero_point, out_scale, \
      out_zero_point

MetaTensor InferQuantizedProduct(const InferContext& ctx, PHI_QUANTIZED_PRODUCT_PARAMETERS,
                                 const DDim& dims, int64_t channels) {
  const QuantizationChecks check(ctx);
  check.Parameters(x, x_scale, x_zero_point);
  check.Parameters(weight, weight_scale, weight_zero_point, channels);
  check.Addend("residual", residual, residual_scale, residual_zero_point, dims);
  check.Target("product", product_scale, product_zero_point);
  check.Target("out", out_scale, out_zero_point);
  if (bias) {
    check.Require(bias->dtype() == DataType::FLOAT32 || bias->dtype() == DataType::FLOAT64, *bias,
                  "float32 or float64");
    ctx.CheckShape(*bias, {channels}, "one for each output channel");
  }
  const bool activates = ResolveEpilogue(ctx.extras()).activation.kind != Activation::kNone;
  if (weight_scale) return {out_zero_point ? out_zero_point->dtype() : DataType::FLOAT32, dims};
  PHI_CHECK(!(x_scale || bias || residual || product_scale || out_scale || activates),
            "weight_scale is missing; expected it with any other scale, a bias or an activation");
  return {DataType::INT32, dims};
}

}  // namespace

void QuantizeAffineInferMeta(const InferContext& ctx, const MetaTensor& x, const MetaTensor& scale,
                             const MetaTensor& zero_point, int axis, MetaTensor* out) {
  const QuantizationChecks check(ctx);
  const int64_t channels = AffineChannels(x, scale, &zero_point, axis);
  check.Parameters(zero_point, nullptr, &zero_point, channels);
  check.Require(scale.dtype() == DataType::FLOAT32 || scale.dtype() == x.dtype(), scale, "float32");
  check.Count(&scale, channels);
  *out = {zero_point.dtype(), x.dims()};
}

void DequantizeAffineInferMeta(const InferContext& ctx, const MetaTensor& x,
                               const MetaTensor& scale, const MetaTensor* zero_point, int axis,
                               MetaTensor* out) {
  QuantizationChecks(ctx).Parameters(x, &scale, zero_point,
                                     AffineChannels(x, scale, zero_point, axis));
  *out = {DataType::FLOAT32, x.dims()};
}

void DynamicQuantizeInferMeta(const InferContext&, const MetaTensor& x, MetaTensor* out,
                              MetaTensor* scale, MetaTensor* zero_point) {
  *out = {DataType::UINT8, x.dims()};
  *scale = {DataType::FLOAT32, {}};
  *zero_point = {DataType::UINT8, {}};
}

void QuantizedMatmulInferMeta(const InferContext& ctx, PHI_QUANTIZED_PRODUCT_PARAMETERS,
                              MetaTensor* out) {
  const DDim dims = ResolveMatmul(ctx, x, weight, false, false);
  const int64_t columns = weight.rank() > 1 ? dims[dims.size() - 1] : 1;
  *out = InferQuantizedProduct(ctx, PHI_QUANTIZED_PRODUCT_ARGUMENTS, dims, columns);
}

void QuantizedConvInferMeta(const InferContext& ctx, PHI_QUANTIZED_PRODUCT_PARAMETERS,
                            const std::vector<int>& strides, const std::vector<int>& paddings,
                            const std::string& padding_algorithm, const std::vector<int>& dilations,
                            int groups, const std::string& data_format, MetaTensor* out) {
  const int rank = weight.rank() - 2;
  PHI_CHECK(rank >= 1 && rank <= 3, "weight has shape ", weight.dims(),
            "; expected two axes of channels, and a window of one to three");
  const ConvGeometry g =
      ResolveConv(x.dims(), weight.dims(),
                  {rank, strides, paddings, padding_algorithm, dilations, groups, data_format});
  *out = InferQuantizedProduct(ctx, PHI_QUANTIZED_PRODUCT_ARGUMENTS, g.format.ToCall(g.output),
                               g.output[1]);
}

void QuantizedAddInferMeta(const InferContext& ctx, const MetaTensor& x, const MetaTensor& x_scale,
                           const MetaTensor* x_zero_point, const MetaTensor* y,
                           const MetaTensor* y_scale, const MetaTensor* y_zero_point,
                           const MetaTensor& out_scale, const MetaTensor& out_zero_point,
                           MetaTensor* out) {
  const QuantizationChecks check(ctx);
  check.Parameters(x, &x_scale, x_zero_point);
  check.Addend("y", y, y_scale, y_zero_point, x.dims());
  check.Target("out", &out_scale, &out_zero_point);
  ResolveEpilogue(ctx.extras());
  *out = {out_zero_point.dtype(), x.dims()};
}

void QuantizedPool2DInferMeta(const InferContext& ctx, const MetaTensor& x,
                              const MetaTensor& x_scale, const MetaTensor* x_zero_point,
                              const MetaTensor& out_scale, const MetaTensor& out_zero_point,
                              const IntArray& kernel_size, const std::vector<int>& strides,
                              const std::vector<int>& paddings, bool ceil_mode, bool exclusive,
                              const std::string& data_format, bool global_pooling, bool adaptive,
                              const std::string& padding_algorithm, MetaTensor* out) {
  const QuantizationChecks check(ctx);
  check.Parameters(x, &x_scale, x_zero_point);
  check.Target("out", &out_scale, &out_zero_point);
  const PoolGeometry g = ResolvePool(x.dims(), {2,
                                                {kernel_size.begin(), kernel_size.end()},
                                                strides,
                                                paddings,
                                                ceil_mode,
                                                exclusive,
                                                data_format,
                                                "avg",
                                                global_pooling,
                                                adaptive,
                                                padding_algorithm});
  *out = {out_zero_point.dtype(), g.format.ToCall(g.output)};
}

}  // namespace phi
