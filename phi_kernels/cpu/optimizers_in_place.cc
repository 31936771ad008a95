// Each output of these entries is its input's memory, so what a kernel does not write stays.
#include "impl/kernels/optimizer_kernels.h"
#include "phi/core/strided.h"
#include "phi/ops/adamw_.h"
#include "phi/ops/momentum_.h"
#include "phi/ops/sgd_.h"

namespace phi {
namespace {

// Has `step(weights)` update param, or with multi_precision its master copy, which param then
// takes.
template <typename Step>
void StepWeights(DenseTensor* param, DenseTensor* master, bool multi_precision, Step&& step) {
  step(multi_precision ? master : param);
  if (multi_precision) CopyInto(*master, param);
}

}  // namespace

template <typename T, typename Context>
void SgdInPlaceKernel(const Context&, const DenseTensor& /*param*/,
                      const DenseTensor& learning_rate, const DenseTensor& grad,
                      const optional<DenseTensor>& /*master_param*/, bool multi_precision,
                      DenseTensor* param_out, DenseTensor* master_param_out) {
  const T rate = NumberIn(learning_rate), *g = grad.data<T>();
  StepWeights(param_out, master_param_out, multi_precision, [&](DenseTensor* weights) {
    ParallelFor(grad.numel(), 2, [rate, g, w = weights->data<T>()](int64_t begin, int64_t end) {
      for (int64_t i = begin; i < end; ++i) w[i] -= rate * g[i];
    });
  });
}

template <typename T, typename Context>
void MomentumInPlaceKernel(const Context&, const DenseTensor& /*param*/, const DenseTensor& grad,
                           const DenseTensor& velocity, const DenseTensor& learning_rate,
                           const optional<DenseTensor>& /*master_param*/, double mu,
                           bool use_nesterov, const std::string& regularization_method,
                           double regularization_coeff, bool multi_precision, double rescale_grad,
                           DenseTensor* param_out, DenseTensor* velocity_out,
                           DenseTensor* master_param_out) {
  StepWeights(param_out, master_param_out, multi_precision, [&](DenseTensor* weights) {
    StepMomentum<T>(*weights, grad, velocity, learning_rate, mu, use_nesterov,
                    regularization_method, regularization_coeff, rescale_grad, weights,
                    velocity_out);
  });
}

template <typename T, typename Context>
void AdamwKernel(const Context& dev_ctx, const DenseTensor& /*param*/, const DenseTensor& grad,
                 const DenseTensor& learning_rate, const DenseTensor& moment1,
                 const DenseTensor& moment2, const optional<DenseTensor>& /*moment2_max*/,
                 const DenseTensor& beta1_pow, const DenseTensor& beta2_pow,
                 const optional<DenseTensor>& /*master_param*/,
                 const optional<DenseTensor>& skip_update, const Scalar& beta1, const Scalar& beta2,
                 const Scalar& epsilon, double lr_ratio, double coeff, bool with_decay,
                 bool /*lazy_mode*/, int64_t /*min_row_size_to_use_multithread*/,
                 bool multi_precision, bool use_global_beta_pow, bool amsgrad,
                 DenseTensor* param_out, DenseTensor* moment1_out, DenseTensor* moment2_out,
                 DenseTensor* moment2_max_out, DenseTensor* beta1_pow_out,
                 DenseTensor* beta2_pow_out, DenseTensor* master_param_out) {
  if (skip_update && NumberIn(*skip_update) != 0) return;
  const double rate = NumberIn(learning_rate) * lr_ratio;
  const AdamSettings settings{.learning_rate = rate,
                              .beta1 = beta1.to<double>(),
                              .beta2 = beta2.to<double>(),
                              .power1 = PowerIn("beta1", beta1_pow),
                              .power2 = PowerIn("beta2", beta2_pow),
                              .epsilon = epsilon.to<double>(),
                              .shrink = with_decay ? 1 - rate * coeff : 1};
  StepWeights(param_out, master_param_out, multi_precision, [&](DenseTensor* weights) {
    StepAdam<T>(settings, *weights, grad, moment1, moment2, weights, moment1_out, moment2_out,
                amsgrad ? moment2_max_out->data<T>() : nullptr);
  });
  if (use_global_beta_pow) return;
  StorePower(dev_ctx, settings.power1 * settings.beta1, beta1_pow_out);
  StorePower(dev_ctx, settings.power2 * settings.beta2, beta2_pow_out);
}

}  // namespace phi

PD_REGISTER_KERNEL(sgd_in_place, CPU, ALL_LAYOUT, phi::SgdInPlaceKernel, float, double) {}
PD_REGISTER_KERNEL(momentum_in_place, CPU, ALL_LAYOUT, phi::MomentumInPlaceKernel, float, double) {}
PD_REGISTER_KERNEL(adamw, CPU, ALL_LAYOUT, phi::AdamwKernel, float, double) {}
