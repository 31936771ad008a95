#include "impl/kernels/elementwise_composites.h"
#include "impl/kernels/elementwise_kernels.h"
#include "phi/core/strided.h"
#include "phi/ops/bitwise_right_shift.h"
#include "phi/ops/elementwise_pow_grad.h"
#include "phi/ops/maximum_grad.h"
#include "phi/ops/minimum_grad.h"
#include "phi/ops/remainder_grad.h"
#include "phi/ops/where_grad.h"
#include "wide.h"

namespace phi {

template <>
DenseTensor SumTo(const CPUContext& dev_ctx, const DenseTensor& x, const DDim& dims) {
  const DenseTensor wide = Widen(dev_ctx, x);
  DenseTensor sums = WideZeros(dev_ctx, dims);
  const double* term = wide.data<double>();
  double* sum = sums.data<double>();
  ForEachOffset<1>(x.dims(), {sums.BroadcastTo(x.dims()).strides()},
                   [&](auto at) { sum[at[0]] += *term++; });
  return Narrow(dev_ctx, sums, x.dtype());
}

namespace {

// The other kernels of this backend read the results of blocks as row-major.
DenseTensor RowMajorMap(const CPUContext& dev_ctx, Function function,
                        std::initializer_list<const DenseTensor*> inputs, const MetaTensor& meta) {
  const Step steps[] = {{function}};
  DenseTensor result = dev_ctx.Empty(meta);
  MapInto(dev_ctx, steps, inputs, result, DDim::Axes(meta.rank()));
  return result;
}

// The gradient of an operand that was broadcast, if it is wanted. Its last input is out_grad.
void SumOfMap(const CPUContext& dev_ctx, Function function,
              std::initializer_list<const DenseTensor*> inputs, DenseTensor* gradient) {
  if (!gradient) return;
  const DenseTensor& out_grad = **std::rbegin(inputs);
  *gradient = SumTo(dev_ctx, Map(dev_ctx, {function}, inputs, out_grad), gradient->dims());
}

}  // namespace

template <>
DenseTensor Binary(const CPUContext& dev_ctx, BinaryOp op, const DenseTensor& x,
                   const DenseTensor& y) {
  return RowMajorMap(dev_ctx, FunctionOf(op), {&x, &y},
                     {x.dtype(), *Broadcast(x.dims(), y.dims())});
}

template <>
DenseTensor Relu(const CPUContext& dev_ctx, const DenseTensor& x) {
  return RowMajorMap(dev_ctx, Function::relu, {&x}, x);
}

template <>
DenseTensor ReluGrad(const CPUContext& dev_ctx, const DenseTensor& out,
                     const DenseTensor& out_grad) {
  return RowMajorMap(dev_ctx, Function::relu_grad, {&out, &out_grad}, out);
}

template <typename T, typename Context>
void MaximumGradKernel(const Context& dev_ctx, const DenseTensor& x, const DenseTensor& y,
                       const DenseTensor& out_grad, DenseTensor* x_grad, DenseTensor* y_grad) {
  SumOfMap(dev_ctx, Function::maximum_x_grad, {&x, &y, &out_grad}, x_grad);
  SumOfMap(dev_ctx, Function::maximum_x_grad, {&y, &x, &out_grad}, y_grad);
}

template <typename T, typename Context>
void MinimumGradKernel(const Context& dev_ctx, const DenseTensor& x, const DenseTensor& y,
                       const DenseTensor& out_grad, DenseTensor* x_grad, DenseTensor* y_grad) {
  SumOfMap(dev_ctx, Function::minimum_x_grad, {&x, &y, &out_grad}, x_grad);
  SumOfMap(dev_ctx, Function::minimum_x_grad, {&y, &x, &out_grad}, y_grad);
}

template <typename T, typename Context>
void ElementwisePowGradKernel(const Context& dev_ctx, const DenseTensor& x, const DenseTensor& y,
                              const DenseTensor& out_grad, DenseTensor* x_grad,
                              DenseTensor* y_grad) {
  SumOfMap(dev_ctx, Function::elementwise_pow_x_grad, {&x, &y, &out_grad}, x_grad);
  SumOfMap(dev_ctx, Function::elementwise_pow_y_grad, {&x, &y, &out_grad}, y_grad);
}

template <typename T, typename Context>
void RemainderGradKernel(const Context& dev_ctx, const DenseTensor& x, const DenseTensor& y,
                         const DenseTensor& out_grad, DenseTensor* x_grad, DenseTensor* y_grad) {
  if (x_grad) *x_grad = SumTo(dev_ctx, out_grad, x.dims());
  SumOfMap(dev_ctx, Function::remainder_y_grad, {&x, &y, &out_grad}, y_grad);
}

template <typename T, typename Context>
void WhereGradKernel(const Context& dev_ctx, const DenseTensor& condition, const DenseTensor& x,
                     const DenseTensor& y, const DenseTensor& out_grad, DenseTensor* x_grad,
                     DenseTensor* y_grad) {
  const DenseTensor zero = Full(dev_ctx, {out_grad.dtype(), {}}, 0);
  const auto pick = [&](const DenseTensor& chosen, const DenseTensor& otherwise) {
    return Map(dev_ctx, {Function::where}, {&condition, &chosen, &otherwise}, out_grad);
  };
  if (x_grad) *x_grad = SumTo(dev_ctx, pick(out_grad, zero), x.dims());
  if (y_grad) *y_grad = SumTo(dev_ctx, pick(zero, out_grad), y.dims());
}

template <typename T, typename Context>
void BitwiseRightShiftKernel(const Context& dev_ctx, const DenseTensor& x, const DenseTensor& y,
                             bool is_arithmetic, DenseTensor* out) {
  const Step step{Function::right_shift, {is_arithmetic ? 1.0L : 0.0L, 8 * sizeof(T)}};
  *out = Map(dev_ctx, step, {&x, &y}, *out);
}

}  // namespace phi

PD_REGISTER_KERNEL(add, CPU, STRIDED, phi::AddKernel, bool, uint8_t, int8_t, int16_t, int32_t,
                   int64_t, float, double) {}
PD_REGISTER_KERNEL(add_grad, CPU, STRIDED, phi::AddGradKernel, float, double) {}
PD_REGISTER_KERNEL(subtract, CPU, STRIDED, phi::SubtractKernel, uint8_t, int8_t, int16_t, int32_t,
                   int64_t, float, double) {}
PD_REGISTER_KERNEL(subtract_grad, CPU, STRIDED, phi::SubtractGradKernel, float, double) {}
PD_REGISTER_KERNEL(multiply, CPU, STRIDED, phi::MultiplyKernel, bool, uint8_t, int8_t, int16_t,
                   int32_t, int64_t, float, double) {}
PD_REGISTER_KERNEL(multiply_grad, CPU, STRIDED, phi::MultiplyGradKernel, float, double) {}
PD_REGISTER_KERNEL(divide, CPU, STRIDED, phi::DivideKernel, uint8_t, int8_t, int16_t, int32_t,
                   int64_t, float, double) {}
PD_REGISTER_KERNEL(divide_grad, CPU, STRIDED, phi::DivideGradKernel, float, double) {}
PD_REGISTER_KERNEL(relu, CPU, STRIDED, phi::ReluKernel, uint8_t, int8_t, int16_t, int32_t, int64_t,
                   float, double) {}
PD_REGISTER_KERNEL(relu_grad, CPU, STRIDED, phi::ReluGradKernel, float, double) {}
PD_REGISTER_KERNEL(add_n, CPU, STRIDED, phi::AddNKernel, int32_t, int64_t, float, double) {}
PD_REGISTER_KERNEL(add_n_grad, CPU, STRIDED, phi::AddNGradKernel, float, double) {}
PD_REGISTER_KERNEL(prelu, CPU, STRIDED, phi::PreluKernel, float, double) {}
PD_REGISTER_KERNEL(prelu_grad, CPU, STRIDED, phi::PreluGradKernel, float, double) {}
PD_REGISTER_KERNEL(maximum_grad, CPU, STRIDED, phi::MaximumGradKernel, float, double) {}
PD_REGISTER_KERNEL(minimum_grad, CPU, STRIDED, phi::MinimumGradKernel, float, double) {}
PD_REGISTER_KERNEL(elementwise_pow_grad, CPU, STRIDED, phi::ElementwisePowGradKernel, float,
                   double) {}
PD_REGISTER_KERNEL(remainder_grad, CPU, STRIDED, phi::RemainderGradKernel, float, double) {}
PD_REGISTER_KERNEL(where_grad, CPU, STRIDED, phi::WhereGradKernel, float, double) {}
PD_REGISTER_KERNEL(sgd, CPU, STRIDED, phi::SgdKernel, float, double) {}
PD_REGISTER_KERNEL(fused_softplus, CPU, STRIDED, phi::FusedSoftplusKernel, float, double) {}
PD_REGISTER_KERNEL(fused_elementwise_add, CPU, STRIDED, phi::FusedElementwiseAddKernel, uint8_t,
                   int8_t, float, double) {}
PD_REGISTER_KERNEL(fused_elementwise_sub, CPU, STRIDED, phi::FusedElementwiseSubKernel, uint8_t,
                   int8_t, float, double) {}
PD_REGISTER_KERNEL(fused_elementwise_mul, CPU, STRIDED, phi::FusedElementwiseMulKernel, uint8_t,
                   int8_t, float, double) {}
PD_REGISTER_KERNEL(fused_elementwise_div, CPU, STRIDED, phi::FusedElementwiseDivKernel, uint8_t,
                   int8_t, float, double) {}
PD_REGISTER_KERNEL(bitwise_right_shift, CPU, STRIDED, phi::BitwiseRightShiftKernel, uint8_t, int8_t,
                   int16_t, int32_t, int64_t) {}
