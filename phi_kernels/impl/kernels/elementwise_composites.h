// Element-wise kernels that take more than one Map, or that arrange its operands first.
#pragma once

#include "impl/blocks/blocks.h"
#include "impl/blocks/elementwise_map.h"
#include "phi/infermeta/elementwise.h"
#include "phi/infermeta/shapes.h"
#include "phi/ops/add_n.h"
#include "phi/ops/add_n_grad.h"
#include "phi/ops/fused_elementwise_add.h"
#include "phi/ops/fused_elementwise_div.h"
#include "phi/ops/fused_elementwise_mul.h"
#include "phi/ops/fused_elementwise_sub.h"
#include "phi/ops/fused_softplus.h"
#include "phi/ops/prelu.h"
#include "phi/ops/prelu_grad.h"
#include "phi/ops/sgd.h"

namespace phi {

inline Function FunctionOf(BinaryOp op) {
  constexpr Function kFunctions[] = {Function::add, Function::subtract, Function::multiply,
                                     Function::divide};
  return kFunctions[static_cast<int>(op)];
}

template <typename T, typename Context>
void AddNKernel(const Context& dev_ctx, const std::vector<const DenseTensor*>& inputs,
                DenseTensor* out) {
  const DenseTensor& first = *inputs[0];
  const DDim order = ElementwiseOrder(inputs, first.dims());
  if (inputs.size() == 1) {
    *out = Copy(dev_ctx, first, first.dtype(), order);
    return;
  }
  *out = dev_ctx.Empty(first, order);
  const Step add[] = {{Function::add}};
  for (size_t i = 1; i < inputs.size(); ++i) {
    const DenseTensor* terms[] = {i == 1 ? &first : out, inputs[i]};
    MapInto(dev_ctx, add, terms, *out, order);
  }
}

template <typename T, typename Context>
void AddNGradKernel(const Context& dev_ctx, const std::vector<const DenseTensor*>& /*inputs*/,
                    const DenseTensor& out_grad, std::vector<DenseTensor*> inputs_grad) {
  for (DenseTensor* gradient : inputs_grad) {
    if (gradient) *gradient = Copy(dev_ctx, out_grad, out_grad.dtype(), out_grad.AxisOrder());
  }
}

template <typename Context>
DenseTensor PReluAlpha(const Context& dev_ctx, const DenseTensor& x, const DenseTensor& alpha,
                       const std::string& data_format, const std::string& mode) {
  return RowMajor(dev_ctx, alpha).Reshaped(PReluAlphaDims(x.dims(), data_format, mode));
}

template <typename T, typename Context>
void PreluKernel(const Context& dev_ctx, const DenseTensor& x, const DenseTensor& alpha,
                 const std::string& data_format, const std::string& mode, DenseTensor* out) {
  const DenseTensor slopes = PReluAlpha(dev_ctx, x, alpha, data_format, mode);
  *out = Map(dev_ctx, {Function::prelu}, {&x, &slopes}, x);
}

template <typename T, typename Context>
void PreluGradKernel(const Context& dev_ctx, const DenseTensor& x, const DenseTensor& alpha,
                     const DenseTensor& out_grad, const std::string& data_format,
                     const std::string& mode, DenseTensor* x_grad, DenseTensor* alpha_grad) {
  const DenseTensor slopes = PReluAlpha(dev_ctx, x, alpha, data_format, mode);
  if (x_grad) *x_grad = Map(dev_ctx, {Function::prelu_x_grad}, {&x, &out_grad, &slopes}, x);
  if (alpha_grad) {
    const DenseTensor terms = Map(dev_ctx, {Function::prelu_alpha_grad}, {&x, &out_grad}, x);
    *alpha_grad = RowMajor(dev_ctx, SumTo(dev_ctx, terms, slopes.dims())).Reshaped(alpha.dims());
  }
}

template <typename T, typename Context>
void SgdKernel(const Context& dev_ctx, const DenseTensor& param, const DenseTensor& learning_rate,
               const DenseTensor& grad, DenseTensor* param_out) {
  const DenseTensor rate = learning_rate.View({}, {});
  *param_out = Map(dev_ctx, {Function::sgd}, {&param, &rate, &grad}, param);
}

// The steps of a fused operator.
class Steps {
 public:
  explicit Steps(const Step& first) { Add(first); }

  std::span<const Step> span() const { return {steps_, count_}; }
  void Add(const Step& step) { steps_[count_++] = step; }
  void AddScale(double factor) {
    if (factor != 1) Add({Function::scale, {factor, 0, true}});
  }
  void AddActivation(const std::string& name, double alpha, double beta) {
    if (!name.empty()) Add(StepOf(ActivationFromAttributes(name, alpha, beta)));
  }

 private:
  Step steps_[6];
  size_t count_ = 0;
};

template <typename T, typename Context>
void FusedSoftplusKernel(const Context& dev_ctx, const DenseTensor& x, double beta,
                         double threshold, const std::string& fuse_activation, double fuse_alpha,
                         double fuse_beta, DenseTensor* out) {
  Steps steps({Function::softplus, {beta, threshold}});
  steps.AddActivation(fuse_activation, fuse_alpha, fuse_beta);
  const DenseTensor* inputs[] = {&x};
  *out = Map(dev_ctx, steps.span(), inputs, x);
}

template <typename Context>
void FusedElementwise(const Context& dev_ctx, Function function, const DenseTensor& x,
                      const DenseTensor& y, int axis, const std::string& fuse_activation,
                      double fuse_alpha, double fuse_beta, double fused_output_scale,
                      const std::vector<int>& fused_unsqueeze2_axes, double scale_x, double scale_y,
                      double scale_out, DenseTensor* out) {
  const bool is_quantized = !IsFloating(x.dtype());
  const DataType dtype = is_quantized ? DataType::FLOAT64 : x.dtype();
  const auto prepare = [&](DenseTensor own, const DenseTensor& other, double scale) {
    for (int i = TrailingAxes(own.dims(), other.dims(), axis); i > 0; --i) {
      own = own.Unsqueezed(own.rank());
    }
    if (is_quantized) own = Copy(dev_ctx, own, dtype, own.AxisOrder());
    return scale == 1 ? own : Map(dev_ctx, {Function::scale, {1 / scale, 0, true}}, {&own}, own);
  };
  const DenseTensor left = prepare(x, y, scale_x), right = prepare(y, x, scale_y);

  Steps steps({function});
  steps.AddScale(scale_out);
  steps.AddActivation(fuse_activation, fuse_alpha, fuse_beta);
  steps.AddScale(fused_output_scale);
  if (is_quantized) {
    const double lowest = x.dtype() == DataType::INT8 ? -128 : 0;
    steps.Add({Function::round});
    steps.Add({Function::clip, {lowest, lowest + 255}});
  }
  const DenseTensor* inputs[] = {&left, &right};
  DenseTensor result =
      Map(dev_ctx, steps.span(), inputs, {dtype, *Broadcast(left.dims(), right.dims())});
  if (is_quantized) result = Copy(dev_ctx, result, x.dtype(), result.AxisOrder());
  for (int64_t added : AddedAxes(fused_unsqueeze2_axes, result.rank())) {
    result = result.Unsqueezed(added);
  }
  *out = result;
}

#define PHI_FUSED_ELEMENTWISE_KERNEL(Name, function)                                         \
  template <typename T, typename Context>                                                    \
  void Name(const Context& dev_ctx, const DenseTensor& x, const DenseTensor& y, int axis,    \
            const std::string& fuse_activation, double fuse_alpha, double fuse_beta,         \
            double fused_output_scale, const std::vector<int>& fused_unsqueeze2_axes,        \
            double scale_x, double scale_y, double scale_out, DenseTensor* out) {            \
    FusedElementwise(dev_ctx, Function::function, x, y, axis, fuse_activation, fuse_alpha,   \
                     fuse_beta, fused_output_scale, fused_unsqueeze2_axes, scale_x, scale_y, \
                     scale_out, out);                                                        \
  }
PHI_FUSED_ELEMENTWISE_KERNEL(FusedElementwiseAddKernel, add)
PHI_FUSED_ELEMENTWISE_KERNEL(FusedElementwiseSubKernel, subtract)
PHI_FUSED_ELEMENTWISE_KERNEL(FusedElementwiseMulKernel, multiply)
PHI_FUSED_ELEMENTWISE_KERNEL(FusedElementwiseDivKernel, divide)
#undef PHI_FUSED_ELEMENTWISE_KERNEL

}  // namespace phi
