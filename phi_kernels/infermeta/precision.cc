#include "phi/infermeta/precision.h"

#include <cmath>

#include "extra_inputs.h"
#include "phi/infermeta/epilogue.h"
#include "phi/ops/extras.h"

namespace phi::inline rt {
namespace {

using enum DataType;

void CheckScales(const Extras& extras, int64_t channels) {
  for (const auto* key : {&extra::Scale_in, &extra::Scale_in_eltwise, &extra::Scale_out}) {
    const float scale = extras.Get(*key);
    PHI_CHECK(std::isfinite(scale) && scale > 0, key->name, " is ", scale,
              "; expected a finite number above 0");
  }
  const std::vector<float>& scales = extras.Get(extra::Scale_weights);
  PHI_CHECK(scales.size() == 1 || std::ssize(scales) == channels, "Scale_weights has ",
            scales.size(), " values; expected 1, or one for each of ", channels,
            " output channels");
  for (float scale : scales) {
    PHI_CHECK(std::isfinite(scale) && scale >= 0, "Scale_weights holds ", scale,
              "; expected finite numbers, none negative");
  }
}

DataType InferQuantizedType(const InferContext& ctx, const MetaTensor& weights,
                            const MetaTensor* bias, const Epilogue& epilogue) {
  for (const MetaTensor* tensor : {&weights, MetaOf(ctx, epilogue.residual)}) {
    if (!tensor || IsQuantized(tensor->dtype()) || tensor->dtype() == FLOAT32) continue;
    Throw(ErrorCode::kWrongType, ctx.NameOf(*tensor), " is ", tensor->dtype(),
          "; an int8 call takes int8, uint8 or float32");
  }
  if (bias && !IsFloating(bias->dtype())) {
    Throw(ErrorCode::kWrongType, ctx.NameOf(*bias), " is ", bias->dtype(),
          "; an int8 call takes it unscaled, as floats");
  }
  if (ctx.extras().Get(extra::force_fp32_output)) return FLOAT32;
  const std::string& activation = ctx.extras().Get(extra::fuse_activation);
  const bool rectifies =
      (activation == "relu" || activation == "relu6") && epilogue.activation.alpha == 0;
  return rectifies || (epilogue.residual && epilogue.residual->dtype() == UINT8) ? UINT8 : INT8;
}

}  // namespace

void CheckPrecision(const InferContext& ctx, const MetaTensor& input) {
  if (IsQuantized(input.dtype()) && ctx.extras().Get(extra::onednn_data_type) == "bfloat16") {
    Throw(ErrorCode::kWrongType, "onednn_data_type is 'bfloat16' but ", ctx.NameOf(input), " is ",
          input.dtype(), "; dequantize it first");
  }
}

DataType InferProductType(const InferContext& ctx, const MetaTensor& input,
                          const MetaTensor& weights, const MetaTensor* bias, int64_t channels) {
  const std::string& precision = ctx.extras().Get(extra::onednn_data_type);
  DataType dtype = input.dtype();
  if (IsQuantized(dtype) || (dtype == FLOAT32 && precision == "int8")) {
    CheckPrecision(ctx, input);
    CheckScales(ctx.extras(), channels);
    return InferQuantizedType(ctx, weights, bias, ResolveEpilogue(ctx.extras()));
  }
  const bool rounds = precision == "bfloat16" && (dtype == FLOAT32 || dtype == BFLOAT16);
  if (rounds) dtype = BFLOAT16;
  const MetaTensor* residual = MetaOf(ctx, ctx.extras().Find(extra::ResidualData));
  for (const MetaTensor* other : {&weights, bias, residual}) {
    if (!other || other->dtype() == dtype) continue;
    if (other->dtype() == FLOAT32 && (rounds || (IsHalf(dtype) && other == bias))) continue;
    Throw(ErrorCode::kWrongType, ctx.NameOf(*other), " is ", other->dtype(), " but ",
          ctx.NameOf(input), " is ", input.dtype(), "; cast them to one dtype");
  }
  return IsHalf(dtype) && ctx.extras().Get(extra::force_fp32_output) ? FLOAT32 : dtype;
}

}  // namespace phi::inline rt
