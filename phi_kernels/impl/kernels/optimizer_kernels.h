// Momentum and Adam for the host backends. Each reads and writes its tensors once, in the order in
// which param lies in memory.
#pragma once

#include "impl/blocks/blocks.h"
#include "impl/host/square_roots.h"
#include "phi/ops/adam.h"
#include "phi/ops/momentum.h"

namespace phi {

inline double NumberIn(const DenseTensor& tensor) {
  return VisitDataType(tensor.dtype(), [&]<typename T>(DataTypeTraits<T>) {
    return static_cast<double>(*tensor.data<T>());
  });
}

template <typename T, typename Context>
void MomentumKernel(const Context& dev_ctx, const DenseTensor& param, const DenseTensor& grad,
                    const DenseTensor& velocity, const DenseTensor& learning_rate, double mu,
                    bool use_nesterov, const std::string& regularization_method,
                    double regularization_coeff, double rescale_grad, DenseTensor* param_out,
                    DenseTensor* velocity_out) {
  const DDim order = param.AxisOrder();
  const DenseTensor p_in = InOrder(dev_ctx, param, order), g_in = InOrder(dev_ctx, grad, order),
                    v_in = InOrder(dev_ctx, velocity, order);
  *param_out = dev_ctx.Empty(param, order);
  *velocity_out = dev_ctx.Empty(param, order);
  ParallelFor(param.numel(), 4, [&](int64_t begin, int64_t end) {
    const T *p = p_in.data<T>(), *g = g_in.data<T>(), *v = v_in.data<T>();
    T *p_out = param_out->data<T>(), *v_out = velocity_out->data<T>();
    const T rate = NumberIn(learning_rate), keep = mu, scale = rescale_grad;
    const T decay = regularization_coeff;
    const auto sweep = [=](auto decays, auto looks_ahead) {
#pragma GCC ivdep
      for (int64_t i = begin; i < end; ++i) {
        const T slope = decays ? scale * g[i] + decay * p[i] : scale * g[i];
        const T speed = keep * v[i] + slope;
        p_out[i] = p[i] - rate * (looks_ahead ? slope + keep * speed : speed);
        v_out[i] = speed;
      }
    };
    const auto sweep_with = [&](auto decays) {
      use_nesterov ? sweep(decays, std::true_type{}) : sweep(decays, std::false_type{});
    };
    regularization_method.empty() ? sweep_with(std::false_type{}) : sweep_with(std::true_type{});
  });
}

// Sets `out` to power * beta, and returns 1 - power.
inline double AdvancePower(const DeviceContext& dev_ctx, const char* name, const DenseTensor& power,
                           double beta, DenseTensor* out) {
  const double value = NumberIn(power);
  PHI_CHECK(value >= 0 && value < 1, name, "_pow holds ", value,
            "; expected at least 0 and less than 1. For the first step it is ", name);
  if (out->dtype() == DataType::FLOAT32) {
    *dev_ctx.Alloc<float>(out) = value * beta;
  } else {
    *dev_ctx.Alloc<double>(out) = value * beta;
  }
  return 1 - value;
}

template <typename T, typename Context>
void AdamKernel(const Context& dev_ctx, const DenseTensor& param, const DenseTensor& grad,
                const DenseTensor& learning_rate, const DenseTensor& moment1,
                const DenseTensor& moment2, const DenseTensor& beta1_pow,
                const DenseTensor& beta2_pow, double beta1, double beta2, double epsilon,
                DenseTensor* param_out, DenseTensor* moment1_out, DenseTensor* moment2_out,
                DenseTensor* beta1_pow_out, DenseTensor* beta2_pow_out) {
  const double bias1 = AdvancePower(dev_ctx, "beta1", beta1_pow, beta1, beta1_pow_out);
  const double bias2 = AdvancePower(dev_ctx, "beta2", beta2_pow, beta2, beta2_pow_out);
  const DDim order = param.AxisOrder();
  const DenseTensor p_in = InOrder(dev_ctx, param, order), g_in = InOrder(dev_ctx, grad, order),
                    m_in = InOrder(dev_ctx, moment1, order),
                    v_in = InOrder(dev_ctx, moment2, order);
  for (DenseTensor* out : {param_out, moment1_out, moment2_out}) *out = dev_ctx.Empty(param, order);
  ParallelFor(param.numel(), 10, [&](int64_t begin, int64_t end) {
    const T *p = p_in.data<T>(), *g = g_in.data<T>(), *m = m_in.data<T>(), *v = v_in.data<T>();
    T *p_out = param_out->data<T>(), *m_out = moment1_out->data<T>();
    T* v_out = moment2_out->data<T>();
    const T rate = NumberIn(learning_rate) * std::sqrt(bias2) / bias1;
    const T guard = epsilon * std::sqrt(bias2);
    const T keep1 = beta1, take1 = 1 - beta1, keep2 = beta2, take2 = 1 - beta2;
    constexpr int64_t kTile = 64;
    T roots[kTile];
    for (int64_t first = begin; first < end; first += kTile) {
      const int64_t last = std::min(first + kTile, end);
#pragma GCC ivdep
      for (int64_t i = first; i < last; ++i) v_out[i] = keep2 * v[i] + take2 * g[i] * g[i];
      SquareRoots(v_out + first, last - first, roots);
#pragma GCC ivdep
      for (int64_t i = first; i < last; ++i) {
        const T mean = keep1 * m[i] + take1 * g[i];
        p_out[i] = p[i] - rate * mean / (roots[i - first] + guard);
        m_out[i] = mean;
      }
    }
  });
}

}  // namespace phi
