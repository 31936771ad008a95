#include "phi/infermeta/fused.h"

#include "phi/infermeta/precision.h"
#include "phi/infermeta/shapes.h"
#include "phi/ops/conv2d.h"
#include "phi/ops/conv3d.h"
#include "phi/ops/fc.h"
#include "phi/ops/fused_conv2d.h"
#include "phi/ops/fused_conv3d.h"
#include "phi/ops/fused_matmul.h"
#include "phi/ops/matmul.h"

namespace phi {
namespace {

// As InferProductType, for a residual that is an input and not an extra.
DataType InferFusedType(const InferContext& ctx, const MetaTensor& input, const MetaTensor& weights,
                        const MetaTensor* bias, const MetaTensor* residual, int64_t channels) {
  const DataType dtype = InferProductType(ctx, input, weights, bias, channels);
  if (!residual) return dtype;
  const DataType given = residual->dtype();
  const bool quantized =
      IsQuantized(input.dtype()) || ctx.extras().Get(extra::onednn_data_type) == "int8";
  if (quantized ? !IsQuantized(given) && given != DataType::FLOAT32 : given != input.dtype()) {
    Throw(ErrorCode::kWrongType, ctx.NameOf(*residual), " is ", given, "; expected ",
          quantized ? "int8, uint8 or float32" : NameOf(input.dtype()));
  }
  return dtype == DataType::INT8 && given == DataType::UINT8 ? given : dtype;
}

// `result` comes with the shape of the plain convolution.
void InferFusedConv(const InferContext& ctx, const MetaTensor& input, const MetaTensor& filter,
                    const MetaTensor* bias, const MetaTensor* residual, bool needs_residual,
                    MetaTensor* result) {
  PHI_CHECK(residual || !needs_residual,
            "fuse_residual_connection is true but residual_param is missing");
  const int64_t channels = filter.dims()[0];
  if (bias) ctx.CheckShape(*bias, {channels}, "one for each output channel");
  if (residual) ctx.CheckShape(*residual, result->dims(), "the shape of the result");
  *result = {InferFusedType(ctx, input, filter, bias, residual, channels), result->dims()};
}

}  // namespace

Activation rt::ResolveFcActivation(const Extras& extras, const std::string& activation_type) {
  const std::string& fused = extras.Get(extra::fuse_activation);
  PHI_CHECK(fused.empty() || activation_type.empty() || fused == activation_type,
            "activation_type is '", activation_type, "' but fuse_activation is '", fused,
            "'; expected one activation");
  return ResolveActivation(fused.empty() ? activation_type : fused, extras.Find(extra::fuse_alpha),
                           extras.Find(extra::fuse_beta));
}

DDim rt::ResolveFusedReshape(const DDim& dims, const std::vector<int>& shape) {
  if (shape.empty()) return dims;
  DDim result(shape.begin(), shape.end());
  for (int axis = 0; axis < std::min(result.size(), dims.size()); ++axis) {
    if (result[axis] == 0) result[axis] = dims[axis];
  }
  const auto count = [&] { return MetaTensor(DataType::FLOAT32, result).numel(); };
  if (int64_t* open = std::ranges::find(result, -1); open != result.end()) {
    *open = 1;
    *open = product(dims) / std::max<int64_t>(count(), 1);
  }
  PHI_CHECK(count() == product(dims), "a tensor of shape ", dims, " cannot be reshaped to ", shape);
  return result;
}

DDim rt::ResolveFusedTranspose(int rank, const std::vector<int>& perm) {
  return perm.empty() ? DDim::Axes(rank) : ResolvePermutation(perm, rank);
}

void FcInferMeta(const InferContext& ctx, const MetaTensor& input, const MetaTensor& w,
                 const MetaTensor* bias, int in_num_col_dims, const std::string& activation_type,
                 bool padding_weights, MetaTensor* out) {
  PHI_CHECK(in_num_col_dims >= 1 && in_num_col_dims < input.rank(), "in_num_col_dims is ",
            in_num_col_dims, " and input has shape ", input.dims(),
            "; expected at least 1, and less than its number of axes");
  const int64_t padding = padding_weights ? kFcPadding : 0;
  const int64_t depth = product(input.dims().Slice(in_num_col_dims, input.rank()));
  PHI_CHECK(w.rank() == 2 && w.dims()[0] == depth + padding && w.dims()[1] >= padding,
            "w has shape ", w.dims(), "; expected a matrix with ", depth + padding,
            " rows, for input ", input.dims(), padding ? " and padding_weights" : "");
  const int64_t columns = w.dims()[1] - padding;
  if (bias && bias->dims() != DDim{1, columns}) {
    ctx.CheckShape(*bias, {columns}, "one for each column of w");
  }
  const Activation activation = ResolveFcActivation(ctx.extras(), activation_type);
  const bool rectifies =
      (activation_type == "relu" || activation_type == "relu6") && activation.alpha == 0;
  const DataType dtype = InferProductType(ctx, input, w, bias, columns);
  DDim dims = input.dims().Slice(0, in_num_col_dims);
  dims.push_back(columns);
  *out = {dtype == DataType::INT8 && rectifies ? DataType::UINT8 : dtype, dims};
}

void FusedMatmulInferMeta(const InferContext& ctx, const MetaTensor& x, const MetaTensor& y,
                          const MetaTensor* residual_data, bool trans_x, bool trans_y,
                          double /*matmul_alpha*/, double fused_output_scale,
                          const std::vector<int>& fused_reshape_x,
                          const std::vector<int>& fused_transpose_x,
                          const std::vector<int>& fused_reshape_y,
                          const std::vector<int>& fused_transpose_y,
                          const std::vector<int>& fused_reshape_out,
                          const std::vector<int>& fused_transpose_out, MetaTensor* out) {
  const auto operand = [&](const MetaTensor& given, auto& shape, auto& perm) {
    const DDim dims = ResolveFusedReshape(given.dims(), shape);
    PHI_CHECK(dims.size() > 0, ctx.NameOf(given), " is 0-d; expected at least one axis");
    return MetaTensor(x.dtype(), dims.Permuted(ResolveFusedTranspose(dims.size(), perm)));
  };
  const MetaTensor left = operand(x, fused_reshape_x, fused_transpose_x);
  const MetaTensor right = operand(y, fused_reshape_y, fused_transpose_y);
  MatmulInferMeta(ctx, left, right, trans_x, trans_y, out);
  const DDim dims = out->dims();
  PHI_CHECK(!residual_data || Broadcast(residual_data->dims(), dims) == dims,
            "residual_data has shape ", residual_data->dims(), "; expected one that broadcasts to ",
            dims);
  ResolveEpilogue(ctx.extras());
  const int64_t columns = right.rank() > 1 ? dims[dims.size() - 1] : 1;
  const DataType dtype = InferFusedType(ctx, x, y, nullptr, residual_data, columns);
  PHI_CHECK(fused_output_scale == 1 || !IsQuantized(dtype), "fused_output_scale is ",
            fused_output_scale, "; for an 8-bit result, multiply Scale_out by it instead");
  const DDim transposed = dims.Permuted(ResolveFusedTranspose(dims.size(), fused_transpose_out));
  *out = {dtype, ResolveFusedReshape(transposed, fused_reshape_out)};
}

void FusedConv2DInferMeta(const InferContext& ctx, const MetaTensor& input,
                          const MetaTensor& filter, const MetaTensor* bias,
                          const MetaTensor* residual_param, const std::vector<int>& strides,
                          const std::vector<int>& paddings, const std::string& padding_algorithm,
                          const std::vector<int>& dilations, int groups,
                          const std::string& data_format, bool fuse_residual_connection,
                          MetaTensor* output) {
  Conv2DInferMeta(ctx, input, filter, strides, paddings, padding_algorithm, dilations, groups,
                  data_format, output);
  InferFusedConv(ctx, input, filter, bias, residual_param, fuse_residual_connection, output);
}

void FusedConv3DInferMeta(const InferContext& ctx, const MetaTensor& input,
                          const MetaTensor& filter, const MetaTensor* bias,
                          const MetaTensor* residual_param, const std::vector<int>& strides,
                          const std::vector<int>& paddings, const std::string& padding_algorithm,
                          const std::vector<int>& dilations, int groups,
                          const std::string& data_format, bool fuse_residual_connection,
                          MetaTensor* output) {
  Conv3DInferMeta(ctx, input, filter, strides, paddings, padding_algorithm, groups, dilations,
                  data_format, output);
  InferFusedConv(ctx, input, filter, bias, residual_param, fuse_residual_connection, output);
}

}  // namespace phi
