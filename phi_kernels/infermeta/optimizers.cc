#include <bit>
#include <cmath>

#include "phi/infermeta/precision.h"
#include "phi/ops/adam.h"
#include "phi/ops/adamw_.h"
#include "phi/ops/momentum.h"
#include "phi/ops/momentum_.h"
#include "phi/ops/sgd_.h"
#include "phi/ops/sparse_adagrad.h"
#include "phi/ops/sparse_sgd.h"

namespace phi {
namespace {

void CheckDataType(const InferContext& ctx, const MetaTensor& input, const MetaTensor& model) {
  if (input.dtype() == model.dtype()) return;
  Throw(ErrorCode::kWrongType, ctx.NameOf(input), " is ", input.dtype(), " but ", ctx.NameOf(model),
        " is ", model.dtype(), "; cast them to one dtype");
}

// What an optimiser keeps for each element of `param`.
void CheckState(const InferContext& ctx, const MetaTensor& state, const MetaTensor& param) {
  const bool is_wider = IsHalf(param.dtype()) && state.dtype() == DataType::FLOAT32;
  if (!is_wider) CheckDataType(ctx, state, param);
  PHI_CHECK(state.dims() == param.dims(), ctx.NameOf(state), " has shape ", state.dims(),
            "; expected ", param.dims(), ", the shape of ", ctx.NameOf(param));
}

void CheckNumber(const InferContext& ctx, const MetaTensor& number) {
  PHI_CHECK(number.numel() == 1, ctx.NameOf(number), " has shape ", number.dims(),
            "; expected one element");
}

void CheckStep(const InferContext& ctx, const MetaTensor& param, const MetaTensor& grad,
               const MetaTensor& learning_rate) {
  CheckDataType(ctx, grad, param);
  ctx.CheckShape(grad, param.dims(), "the shape of param");
  CheckNumber(ctx, learning_rate);
}

void CheckDecay(const InferContext& ctx, const char* name, double beta, const MetaTensor& power) {
  PHI_CHECK(beta >= 0 && beta < 1, name, " is ", beta, "; expected at least 0 and less than 1");
  CheckNumber(ctx, power);
  // bfloat16 rounds 0.999 to 1, which would stop every step.
  if (IsFloating(power.dtype()) && !IsHalf(power.dtype())) return;
  Throw(ErrorCode::kWrongType, name, "_pow is ", power.dtype(), "; expected float32 or float64");
}

void CheckStepEpsilon(double epsilon) {
  PHI_CHECK(epsilon >= 0, "epsilon is ", epsilon, "; expected at least 0");
}

// State that is needed only with a flag. Without that it stays as it is.
void InferOptionalState(const InferContext& ctx, const char* name, const MetaTensor* state,
                        const char* flag, bool is_set, const MetaTensor& param, MetaTensor* out) {
  PHI_CHECK(state || !is_set, flag, " needs ", name);
  if (!state) return;
  CheckState(ctx, *state, param);
  *out = *state;
}

void InferMaster(const InferContext& ctx, const MetaTensor* master, bool multi_precision,
                 const MetaTensor& param, MetaTensor* out) {
  InferOptionalState(ctx, "master_param", master, "multi_precision", multi_precision, param, out);
}

void CheckPush(const InferContext& ctx, const MetaTensor& table, const MetaTensor& keys,
               const MetaTensor& grads, double learning_rate, int64_t padding_idx) {
  PHI_CHECK(table.rank() == 2, "table has shape ", table.dims(), "; expected 2 axes");
  if (IsFloating(keys.dtype()) || keys.dtype() == DataType::BOOL) {
    Throw(ErrorCode::kWrongType, "keys is ", keys.dtype(), "; expected an integer dtype");
  }
  CheckDataType(ctx, grads, table);
  DDim dims = keys.dims();
  dims.push_back(table.dims()[1]);
  ctx.CheckShape(grads, dims, "a row for each key");
  PHI_CHECK(std::isfinite(learning_rate), "learning_rate is ", learning_rate,
            "; expected a finite number");
  const int64_t rows = table.dims()[0];
  PHI_CHECK(padding_idx >= -1 && padding_idx < rows, "padding_idx is ", padding_idx,
            "; expected -1 or a row of table ", table.dims());
  PHI_CHECK(rows > 0 || keys.numel() == 0, "table has no rows, so every key is out of range");
  // The kernels sort a key and its position as one word.
  PHI_CHECK(std::bit_width<uint64_t>(rows) + std::bit_width<uint64_t>(keys.numel()) < 64,
            keys.numel(), " keys are too many for a table of ", rows, " rows; use smaller batches");
}

}  // namespace

void MomentumInferMeta(const InferContext& ctx, const MetaTensor& param, const MetaTensor& grad,
                       const MetaTensor& velocity, const MetaTensor& learning_rate, double /*mu*/,
                       bool /*use_nesterov*/, const std::string& regularization_method,
                       double regularization_coeff, double /*rescale_grad*/, MetaTensor* param_out,
                       MetaTensor* velocity_out) {
  CheckStep(ctx, param, grad, learning_rate);
  CheckState(ctx, velocity, param);
  PHI_CHECK(regularization_method.empty() || regularization_method == "l2_decay",
            "regularization_method is '", regularization_method, "'; expected '' or 'l2_decay'");
  if (regularization_method.empty() && regularization_coeff != 0) {
    ctx.Warn("regularization_coeff has no effect without regularization_method='l2_decay'");
  }
  *param_out = param;
  *velocity_out = velocity;
}

void AdamInferMeta(const InferContext& ctx, const MetaTensor& param, const MetaTensor& grad,
                   const MetaTensor& learning_rate, const MetaTensor& moment1,
                   const MetaTensor& moment2, const MetaTensor& beta1_pow,
                   const MetaTensor& beta2_pow, double beta1, double beta2, double epsilon,
                   MetaTensor* param_out, MetaTensor* moment1_out, MetaTensor* moment2_out,
                   MetaTensor* beta1_pow_out, MetaTensor* beta2_pow_out) {
  CheckStep(ctx, param, grad, learning_rate);
  CheckState(ctx, moment1, param);
  CheckState(ctx, moment2, param);
  CheckDecay(ctx, "beta1", beta1, beta1_pow);
  CheckDecay(ctx, "beta2", beta2, beta2_pow);
  CheckStepEpsilon(epsilon);
  *param_out = param;
  *moment1_out = moment1;
  *moment2_out = moment2;
  *beta1_pow_out = beta1_pow;
  *beta2_pow_out = beta2_pow;
}

void SgdInPlaceInferMeta(const InferContext& ctx, const MetaTensor& param,
                         const MetaTensor& learning_rate, const MetaTensor& grad,
                         const MetaTensor* master_param, bool multi_precision,
                         MetaTensor* param_out, MetaTensor* master_param_out) {
  CheckStep(ctx, param, grad, learning_rate);
  InferMaster(ctx, master_param, multi_precision, param, master_param_out);
  *param_out = param;
}

void MomentumInPlaceInferMeta(const InferContext& ctx, const MetaTensor& param,
                              const MetaTensor& grad, const MetaTensor& velocity,
                              const MetaTensor& learning_rate, const MetaTensor* master_param,
                              double mu, bool use_nesterov,
                              const std::string& regularization_method, double regularization_coeff,
                              bool multi_precision, double rescale_grad, MetaTensor* param_out,
                              MetaTensor* velocity_out, MetaTensor* master_param_out) {
  MomentumInferMeta(ctx, param, grad, velocity, learning_rate, mu, use_nesterov,
                    regularization_method, regularization_coeff, rescale_grad, param_out,
                    velocity_out);
  InferMaster(ctx, master_param, multi_precision, param, master_param_out);
}

void AdamwInferMeta(const InferContext& ctx, const MetaTensor& param, const MetaTensor& grad,
                    const MetaTensor& learning_rate, const MetaTensor& moment1,
                    const MetaTensor& moment2, const MetaTensor* moment2_max,
                    const MetaTensor& beta1_pow, const MetaTensor& beta2_pow,
                    const MetaTensor* master_param, const MetaTensor* skip_update,
                    const Scalar& beta1, const Scalar& beta2, const Scalar& epsilon,
                    double lr_ratio, double coeff, bool /*with_decay*/, bool /*lazy_mode*/,
                    int64_t /*min_row_size_to_use_multithread*/, bool multi_precision,
                    bool /*use_global_beta_pow*/, bool amsgrad, MetaTensor* param_out,
                    MetaTensor* moment1_out, MetaTensor* moment2_out, MetaTensor* moment2_max_out,
                    MetaTensor* beta1_pow_out, MetaTensor* beta2_pow_out,
                    MetaTensor* master_param_out) {
  AdamInferMeta(ctx, param, grad, learning_rate, moment1, moment2, beta1_pow, beta2_pow,
                beta1.to<double>(), beta2.to<double>(), epsilon.to<double>(), param_out,
                moment1_out, moment2_out, beta1_pow_out, beta2_pow_out);
  PHI_CHECK(std::isfinite(lr_ratio) && std::isfinite(coeff), "lr_ratio and coeff are ", lr_ratio,
            " and ", coeff, "; expected finite numbers");
  if (skip_update) CheckNumber(ctx, *skip_update);
  InferOptionalState(ctx, "moment2_max", moment2_max, "amsgrad", amsgrad, param, moment2_max_out);
  InferMaster(ctx, master_param, multi_precision, param, master_param_out);
}

void SparseSgdInferMeta(const InferContext& ctx, const MetaTensor& table, const MetaTensor& keys,
                        const MetaTensor& grads, double learning_rate, int64_t padding_idx,
                        MetaTensor* table_out) {
  CheckPush(ctx, table, keys, grads, learning_rate, padding_idx);
  *table_out = table;
}

void SparseAdagradInferMeta(const InferContext& ctx, const MetaTensor& table,
                            const MetaTensor& keys, const MetaTensor& grads,
                            const MetaTensor& moment, double learning_rate, double epsilon,
                            int64_t padding_idx, MetaTensor* table_out, MetaTensor* moment_out) {
  CheckPush(ctx, table, keys, grads, learning_rate, padding_idx);
  CheckState(ctx, moment, table);
  CheckStepEpsilon(epsilon);
  *table_out = table;
  *moment_out = moment;
}

}  // namespace phi
