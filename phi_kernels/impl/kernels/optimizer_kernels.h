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

// The steps below take tensors without gaps, in one axis order. An output may be its input.

template <typename T>
void StepMomentum(const DenseTensor& param, const DenseTensor& grad, const DenseTensor& velocity,
                  const DenseTensor& learning_rate, double mu, bool use_nesterov,
                  const std::string& regularization_method, double regularization_coeff,
                  double rescale_grad, DenseTensor* param_out, DenseTensor* velocity_out) {
  ParallelFor(param.numel(), 4, [&](int64_t begin, int64_t end) {
    const T *p = param.data<T>(), *g = grad.data<T>(), *v = velocity.data<T>();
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

template <typename T, typename Context>
void MomentumKernel(const Context& dev_ctx, const DenseTensor& param, const DenseTensor& grad,
                    const DenseTensor& velocity, const DenseTensor& learning_rate, double mu,
                    bool use_nesterov, const std::string& regularization_method,
                    double regularization_coeff, double rescale_grad, DenseTensor* param_out,
                    DenseTensor* velocity_out) {
  const DDim order = param.AxisOrder();
  const DenseTensor p = InOrder(dev_ctx, param, order), g = InOrder(dev_ctx, grad, order),
                    v = InOrder(dev_ctx, velocity, order);
  *param_out = dev_ctx.Empty(param, order);
  *velocity_out = dev_ctx.Empty(param, order);
  StepMomentum<T>(p, g, v, learning_rate, mu, use_nesterov, regularization_method,
                  regularization_coeff, rescale_grad, param_out, velocity_out);
}

inline double PowerIn(const char* name, const DenseTensor& power) {
  const double value = NumberIn(power);
  PHI_CHECK(value >= 0 && value < 1, name, "_pow holds ", value,
            "; expected at least 0 and less than 1. For the first step it is ", name);
  return value;
}

inline void StorePower(const DeviceContext& dev_ctx, double power, DenseTensor* out) {
  if (out->dtype() == DataType::FLOAT32) {
    *dev_ctx.Alloc<float>(out) = power;
  } else {
    *dev_ctx.Alloc<double>(out) = power;
  }
}

struct AdamSettings {
  double learning_rate, beta1, beta2, power1, power2, epsilon;
  double shrink = 1;  // AdamW's decay, as a factor of param.
};

// The moments are running means of the gradient and of its square. They start at zero, and dividing
// by 1 - beta^step undoes that bias. `largest` is AMSGrad's running maximum of the second, or null.
template <typename T>
void StepAdam(const AdamSettings& settings, const DenseTensor& param, const DenseTensor& grad,
              const DenseTensor& moment1, const DenseTensor& moment2, DenseTensor* param_out,
              DenseTensor* moment1_out, DenseTensor* moment2_out, T* largest = nullptr) {
  ParallelFor(param.numel(), 10, [&](int64_t begin, int64_t end) {
    const T *p = param.data<T>(), *g = grad.data<T>();
    const T *m = moment1.data<T>(), *v = moment2.data<T>();
    T *p_out = param_out->data<T>(), *m_out = moment1_out->data<T>();
    T* v_out = moment2_out->data<T>();
    const double root_of_bias2 = std::sqrt(1 - settings.power2);
    const T rate = settings.learning_rate * root_of_bias2 / (1 - settings.power1);
    const T guard = settings.epsilon * root_of_bias2, shrink = settings.shrink;
    const T keep1 = settings.beta1, take1 = 1 - settings.beta1;
    const T keep2 = settings.beta2, take2 = 1 - settings.beta2;
    constexpr int64_t kTile = 64;
    T roots[kTile];
    for (int64_t first = begin; first < end; first += kTile) {
      const int64_t last = std::min(first + kTile, end);
#pragma GCC ivdep
      for (int64_t i = first; i < last; ++i) v_out[i] = keep2 * v[i] + take2 * g[i] * g[i];
      for (int64_t i = first; largest && i < last; ++i) {
        largest[i] = std::isnan(largest[i]) ? largest[i] : std::max(v_out[i], largest[i]);
      }
      SquareRoots((largest ? largest : v_out) + first, last - first, roots);
#pragma GCC ivdep
      for (int64_t i = first; i < last; ++i) {
        const T mean = keep1 * m[i] + take1 * g[i];
        p_out[i] = shrink * p[i] - rate * mean / (roots[i - first] + guard);
        m_out[i] = mean;
      }
    }
  });
}

template <typename T, typename Context>
void AdamKernel(const Context& dev_ctx, const DenseTensor& param, const DenseTensor& grad,
                const DenseTensor& learning_rate, const DenseTensor& moment1,
                const DenseTensor& moment2, const DenseTensor& beta1_pow,
                const DenseTensor& beta2_pow, double beta1, double beta2, double epsilon,
                DenseTensor* param_out, DenseTensor* moment1_out, DenseTensor* moment2_out,
                DenseTensor* beta1_pow_out, DenseTensor* beta2_pow_out) {
  const double power1 = PowerIn("beta1", beta1_pow), power2 = PowerIn("beta2", beta2_pow);
  StorePower(dev_ctx, power1 * beta1, beta1_pow_out);
  StorePower(dev_ctx, power2 * beta2, beta2_pow_out);
  const DDim order = param.AxisOrder();
  const DenseTensor p = InOrder(dev_ctx, param, order), g = InOrder(dev_ctx, grad, order),
                    m = InOrder(dev_ctx, moment1, order), v = InOrder(dev_ctx, moment2, order);
  for (DenseTensor* out : {param_out, moment1_out, moment2_out}) *out = dev_ctx.Empty(param, order);
  StepAdam<T>({NumberIn(learning_rate), beta1, beta2, power1, power2, epsilon}, p, g, m, v,
              param_out, moment1_out, moment2_out);
}

}  // namespace phi
