#include <functional>

#include "impl/elementwise_kernels.h"
#include "phi/core/strided.h"
#include "phi/infermeta/shapes.h"
#include "wide.h"

namespace phi {
namespace {

// A row-major tensor of function(x, y), with broadcasting.
template <typename T, typename Function>
DenseTensor Zip(const CPUContext& dev_ctx, const DenseTensor& x, const DenseTensor& y,
                Function function) {
  const DDim dims = *Broadcast(x.dims(), y.dims());
  DenseTensor result = dev_ctx.Empty({x.dtype(), dims});
  const T *left = x.data<T>(), *right = y.data<T>();
  T* out = result.data<T>();
  ForEachOffset<2>(dims, {x.BroadcastTo(dims).strides(), y.BroadcastTo(dims).strides()},
                   [&](auto at) { *out++ = function(left[at[0]], right[at[1]]); });
  return result;
}

template <typename Function>
DenseTensor ZipFloats(const CPUContext& dev_ctx, const DenseTensor& x, const DenseTensor& y,
                      Function function) {
  return x.dtype() == DataType::FLOAT32 ? Zip<float>(dev_ctx, x, y, function)
                                        : Zip<double>(dev_ctx, x, y, function);
}

}  // namespace

template <>
DenseTensor Binary(const CPUContext& dev_ctx, BinaryOp op, const DenseTensor& x,
                   const DenseTensor& y) {
  switch (op) {
    case BinaryOp::kAdd:
      return ZipFloats(dev_ctx, x, y, std::plus{});
    case BinaryOp::kSubtract:
      return ZipFloats(dev_ctx, x, y, std::minus{});
    case BinaryOp::kMultiply:
      return ZipFloats(dev_ctx, x, y, std::multiplies{});
    case BinaryOp::kDivide:
      break;
  }
  return ZipFloats(dev_ctx, x, y, std::divides{});
}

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

template <>
DenseTensor Relu(const CPUContext& dev_ctx, const DenseTensor& x) {
  return ZipFloats(dev_ctx, x, x, [](auto value, auto) { return value <= 0 ? 0 : value; });
}

template <>
DenseTensor ReluGrad(const CPUContext& dev_ctx, const DenseTensor& out,
                     const DenseTensor& out_grad) {
  return ZipFloats(dev_ctx, out, out_grad, [](auto y, auto dy) { return y <= 0 ? 0 : dy; });
}

}  // namespace phi

PD_REGISTER_KERNEL(add, CPU, STRIDED, phi::AddKernel, float, double) {}
PD_REGISTER_KERNEL(add_grad, CPU, STRIDED, phi::AddGradKernel, float, double) {}
PD_REGISTER_KERNEL(subtract, CPU, STRIDED, phi::SubtractKernel, float, double) {}
PD_REGISTER_KERNEL(subtract_grad, CPU, STRIDED, phi::SubtractGradKernel, float, double) {}
PD_REGISTER_KERNEL(multiply, CPU, STRIDED, phi::MultiplyKernel, float, double) {}
PD_REGISTER_KERNEL(multiply_grad, CPU, STRIDED, phi::MultiplyGradKernel, float, double) {}
PD_REGISTER_KERNEL(divide, CPU, STRIDED, phi::DivideKernel, float, double) {}
PD_REGISTER_KERNEL(divide_grad, CPU, STRIDED, phi::DivideGradKernel, float, double) {}
PD_REGISTER_KERNEL(relu, CPU, STRIDED, phi::ReluKernel, float, double) {}
PD_REGISTER_KERNEL(relu_grad, CPU, STRIDED, phi::ReluGradKernel, float, double) {}
