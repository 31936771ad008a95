#include "extra_inputs.h"
#include "gradients.h"
#include "phi/infermeta/conv_geometry.h"
#include "phi/infermeta/epilogue.h"
#include "phi/infermeta/precision.h"
#include "phi/ops/conv1d.h"
#include "phi/ops/conv1d_grad.h"
#include "phi/ops/conv2d.h"
#include "phi/ops/conv2d_grad.h"
#include "phi/ops/conv2d_grad_grad.h"
#include "phi/ops/conv2d_transpose.h"
#include "phi/ops/conv2d_transpose_bias.h"
#include "phi/ops/conv2d_transpose_grad.h"
#include "phi/ops/conv3d.h"
#include "phi/ops/conv3d_grad.h"
#include "phi/ops/depthwise_conv2d.h"
#include "phi/ops/depthwise_conv2d_grad.h"

namespace phi {
namespace {

void WarnOfResetDilations(const InferContext& ctx, const ConvGeometry& g, const ConvAttrs& attrs) {
  if (!std::ranges::equal(g.dilations, attrs.dilations)) {
    ctx.Warn(StrCat("padding_algorithm='SAME' resets dilations ", attrs.dilations,
                    " to 1, as in Paddle; give explicit paddings to keep them"));
  }
}

// `result` is [N, C, spatial...].
MetaTensor InferFused(const InferContext& ctx, const ConvGeometry& g, const DDim& result,
                      const MetaTensor& input, const MetaTensor& filter, const MetaTensor* bias) {
  const DataType dtype = InferProductType(ctx, input, filter, bias, result[1]);
  const Epilogue epilogue = ResolveEpilogue(ctx.extras());
  const DDim dims = g.format.ToCall(result);
  if (bias) ctx.CheckShape(*bias, {result[1]}, "one for each output channel");
  if (epilogue.residual) ctx.CheckShape(*epilogue.residual, dims, "the shape of the result");
  return {dtype, dims};
}

MetaTensor InferConv(const InferContext& ctx, const MetaTensor& input, const MetaTensor& filter,
                     const ConvAttrs& attrs) {
  const ConvGeometry g = ResolveConv(input.dims(), filter.dims(), attrs);
  WarnOfResetDilations(ctx, g, attrs);
  return InferFused(ctx, g, g.output, input, filter, MetaOf(ctx, ctx.extras().Find(extra::Bias)));
}

MetaTensor InferConvTranspose(const InferContext& ctx, const MetaTensor& x,
                              const MetaTensor& filter, const MetaTensor* bias,
                              const ConvAttrs& attrs, const std::vector<int>& output_padding,
                              const IntArray& output_size) {
  const ConvGeometry g =
      ResolveConvTranspose(x.dims(), filter.dims(), attrs, output_padding, output_size);
  WarnOfResetDilations(ctx, g, attrs);
  return InferFused(ctx, g, g.input, x, filter, bias);
}

void InferConvGrad(const InferContext& ctx, const MetaTensor& input, const MetaTensor& filter,
                   const MetaTensor& out_grad, const ConvAttrs& attrs, MetaTensor* input_grad,
                   MetaTensor* filter_grad) {
  ctx.CheckOneDataType();
  ctx.CheckShape(out_grad, InferConv(ctx, input, filter, attrs).dims(), kResultShape);
  InferGradient(input, input_grad);
  InferGradient(filter, filter_grad);
}

}  // namespace

// By name, since Paddle's convolutions list these attributes in several orders.
#define PHI_CONV_ATTRS(spatial_rank) \
  ConvAttrs { spatial_rank, strides, paddings, padding_algorithm, dilations, groups, data_format }

void Conv1DInferMeta(const InferContext& ctx, const MetaTensor& input, const MetaTensor& filter,
                     const std::vector<int>& strides, const std::vector<int>& paddings,
                     const std::string& padding_algorithm, const std::vector<int>& dilations,
                     int groups, const std::string& data_format, MetaTensor* out) {
  *out = InferConv(ctx, input, filter, PHI_CONV_ATTRS(1));
}

void Conv1DGradInferMeta(const InferContext& ctx, const MetaTensor& input, const MetaTensor& filter,
                         const MetaTensor& out_grad, const std::vector<int>& strides,
                         const std::vector<int>& paddings, const std::string& padding_algorithm,
                         const std::vector<int>& dilations, int groups,
                         const std::string& data_format, MetaTensor* input_grad,
                         MetaTensor* filter_grad) {
  InferConvGrad(ctx, input, filter, out_grad, PHI_CONV_ATTRS(1), input_grad, filter_grad);
}

void Conv2DInferMeta(const InferContext& ctx, const MetaTensor& input, const MetaTensor& filter,
                     const std::vector<int>& strides, const std::vector<int>& paddings,
                     const std::string& padding_algorithm, const std::vector<int>& dilations,
                     int groups, const std::string& data_format, MetaTensor* out) {
  *out = InferConv(ctx, input, filter, PHI_CONV_ATTRS(2));
}

void Conv2DGradInferMeta(const InferContext& ctx, const MetaTensor& input, const MetaTensor& filter,
                         const MetaTensor& out_grad, const std::vector<int>& strides,
                         const std::vector<int>& paddings, const std::string& padding_algorithm,
                         const std::vector<int>& dilations, int groups,
                         const std::string& data_format, MetaTensor* input_grad,
                         MetaTensor* filter_grad) {
  InferConvGrad(ctx, input, filter, out_grad, PHI_CONV_ATTRS(2), input_grad, filter_grad);
}

void DepthwiseConvInferMeta(const InferContext& ctx, const MetaTensor& input,
                            const MetaTensor& filter, const std::vector<int>& strides,
                            const std::vector<int>& paddings, const std::string& padding_algorithm,
                            int groups, const std::vector<int>& dilations,
                            const std::string& data_format, MetaTensor* out) {
  *out = InferConv(ctx, input, filter, PHI_CONV_ATTRS(2));
}

void DepthwiseConvGradInferMeta(const InferContext& ctx, const MetaTensor& input,
                                const MetaTensor& filter, const MetaTensor& out_grad,
                                const std::vector<int>& strides, const std::vector<int>& paddings,
                                const std::string& padding_algorithm, int groups,
                                const std::vector<int>& dilations, const std::string& data_format,
                                MetaTensor* input_grad, MetaTensor* filter_grad) {
  InferConvGrad(ctx, input, filter, out_grad, PHI_CONV_ATTRS(2), input_grad, filter_grad);
}

void Conv3DInferMeta(const InferContext& ctx, const MetaTensor& input, const MetaTensor& filter,
                     const std::vector<int>& strides, const std::vector<int>& paddings,
                     const std::string& padding_algorithm, int groups,
                     const std::vector<int>& dilations, const std::string& data_format,
                     MetaTensor* out) {
  *out = InferConv(ctx, input, filter, PHI_CONV_ATTRS(3));
}

void Conv3DGradInferMeta(const InferContext& ctx, const MetaTensor& input, const MetaTensor& filter,
                         const MetaTensor& out_grad, const std::vector<int>& strides,
                         const std::vector<int>& paddings, const std::string& padding_algorithm,
                         int groups, const std::vector<int>& dilations,
                         const std::string& data_format, MetaTensor* input_grad,
                         MetaTensor* filter_grad) {
  InferConvGrad(ctx, input, filter, out_grad, PHI_CONV_ATTRS(3), input_grad, filter_grad);
}

void Conv2DDoubleGradInferMeta(const InferContext& ctx, const MetaTensor& input,
                               const MetaTensor& filter, const MetaTensor& grad_out,
                               const MetaTensor* grad_input_grad,
                               const MetaTensor* grad_filter_grad, const std::vector<int>& strides,
                               const std::vector<int>& paddings,
                               const std::string& padding_algorithm,
                               const std::vector<int>& dilations, int groups,
                               const std::string& data_format, MetaTensor* input_grad,
                               MetaTensor* filter_grad, MetaTensor* grad_out_grad) {
  InferConvGrad(ctx, input, filter, grad_out, PHI_CONV_ATTRS(2), input_grad, filter_grad);
  if (grad_input_grad) ctx.CheckShape(*grad_input_grad, input.dims(), "the shape of input");
  if (grad_filter_grad) ctx.CheckShape(*grad_filter_grad, filter.dims(), "the shape of filter");
  InferGradient(grad_out, grad_out_grad);
}

void Conv2dTransposeInferMeta(const InferContext& ctx, const MetaTensor& x,
                              const MetaTensor& filter, const std::vector<int>& strides,
                              const std::vector<int>& paddings,
                              const std::vector<int>& output_padding, const IntArray& output_size,
                              const std::string& padding_algorithm, int groups,
                              const std::vector<int>& dilations, const std::string& data_format,
                              MetaTensor* out) {
  *out = InferConvTranspose(ctx, x, filter, MetaOf(ctx, ctx.extras().Find(extra::Bias)),
                            PHI_CONV_ATTRS(2), output_padding, output_size);
}

void Conv2dTransposeBiasInferMeta(const InferContext& ctx, const MetaTensor& x,
                                  const MetaTensor& filter, const MetaTensor& bias,
                                  const std::vector<int>& strides, const std::vector<int>& paddings,
                                  const std::vector<int>& output_padding,
                                  const IntArray& output_size, const std::string& padding_algorithm,
                                  int groups, const std::vector<int>& dilations,
                                  const std::string& data_format, MetaTensor* out) {
  *out = InferConvTranspose(ctx, x, filter, &bias, PHI_CONV_ATTRS(2), output_padding, output_size);
}

void Conv2dTransposeGradInferMeta(const InferContext& ctx, const MetaTensor& x,
                                  const MetaTensor& filter, const MetaTensor& out_grad,
                                  const std::vector<int>& strides, const std::vector<int>& paddings,
                                  const std::vector<int>& output_padding,
                                  const IntArray& output_size, const std::string& padding_algorithm,
                                  int groups, const std::vector<int>& dilations,
                                  const std::string& data_format, MetaTensor* x_grad,
                                  MetaTensor* filter_grad) {
  ctx.CheckOneDataType();
  MetaTensor out;
  Conv2dTransposeInferMeta(ctx, x, filter, strides, paddings, output_padding, output_size,
                           padding_algorithm, groups, dilations, data_format, &out);
  ctx.CheckShape(out_grad, out.dims(), kResultShape);
  InferGradient(x, x_grad);
  InferGradient(filter, filter_grad);
}

}  // namespace phi
