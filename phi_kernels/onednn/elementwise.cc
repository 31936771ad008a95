#include "backend.h"
#include "impl/elementwise_kernels.h"
#include "phi/infermeta/shapes.h"

namespace phi {
namespace {

// Merges neighbouring axes that broadcast alike, since oneDNN's fast paths know few patterns.
void MergeAxes(DDim& x, DDim& y) {
  DDim left{1}, right{1};
  for (int axis = 0; axis < x.size(); ++axis) {
    if (x[axis] == 1 && y[axis] == 1) continue;
    int last = left.size() - 1;
    const bool is_open = left[last] == 1 && right[last] == 1;
    if (!is_open && ((left[last] == 1) != (x[axis] == 1) || (right[last] == 1) != (y[axis] == 1))) {
      left.push_back(1);
      right.push_back(1);
      ++last;
    }
    left[last] *= x[axis];
    right[last] *= y[axis];
  }
  x = left;
  y = right;
}

// function(x, y) of two tensors of one shape, in the layout of x.
template <typename Function>
DenseTensor Zip(const OneDNNContext& dev_ctx, const DenseTensor& x, const DenseTensor& y,
                Function function) {
  const DDim order = x.AxisOrder();
  const DenseTensor alike = InOrder(dev_ctx, y, order);
  DenseTensor result = dev_ctx.Empty(x, order);
  const float *left = x.data<float>(), *right = alike.data<float>();
  float* out = result.data<float>();
  ParallelFor(x.numel(), 1, [&](int64_t begin, int64_t end) {
    std::transform(left + begin, left + end, right + begin, out + begin, function);
  });
  return result;
}

// [outer, count, inner] to [outer, inner], both row-major.
DenseTensor SumMiddleAxis(const OneDNNContext& dev_ctx, const DenseTensor& x) {
  constexpr int64_t kColumns = 256;  // Their running sums stay in the first-level cache.
  const int64_t outer = x.dims()[0], count = x.dims()[1], inner = x.dims()[2];
  const int64_t strips = (inner + kColumns - 1) / kColumns;
  DenseTensor result = dev_ctx.Empty({x.dtype(), {outer, inner}});
  ParallelFor(outer * strips, count * std::min(inner, kColumns), [&](int64_t begin, int64_t end) {
    double sums[kColumns];
    for (int64_t task = begin; task < end; ++task) {
      const int64_t row = task / strips, first = task % strips * kColumns;
      const int64_t width = std::min(kColumns, inner - first);
      const float* terms = x.data<float>() + row * count * inner + first;
      std::fill_n(sums, width, 0.0);
      for (int64_t i = 0; i < count; ++i) {
        for (int64_t j = 0; j < width; ++j) sums[j] += terms[i * inner + j];
      }
      std::copy_n(sums, width, result.data<float>() + row * inner + first);
    }
  });
  return result;
}

}  // namespace

template <>
DenseTensor Binary(const OneDNNContext& dev_ctx, BinaryOp op, const DenseTensor& x,
                   const DenseTensor& y) {
  // oneDNN is fast only when its second operand is the one that broadcasts.
  if ((op == BinaryOp::kAdd || op == BinaryOp::kMultiply) && x.numel() < y.numel()) {
    return Binary(dev_ctx, op, y, x);
  }
  const DDim dims = *Broadcast(x.dims(), y.dims());
  const DDim order = WithRank(x.numel() < y.numel() ? y : x, dims.size()).AxisOrder();
  const DenseTensor left = InOrder(dev_ctx, WithRank(x, dims.size()), order);
  const DenseTensor right = InOrder(dev_ctx, WithRank(y, dims.size()), order);
  DDim left_dims = left.dims().Permuted(order), right_dims = right.dims().Permuted(order);
  MergeAxes(left_dims, right_dims);

  const auto primitive = dev_ctx.State(StateKey(op, left_dims, right_dims), [&] {
    using enum dnnl::algorithm;
    constexpr dnnl::algorithm kAlgorithms[] = {binary_add, binary_sub, binary_mul, binary_div};
    const auto describe = [&](const DDim& merged) { return onednn::Describe({x.dtype(), merged}); };
    return onednn::Primitive([&](auto& attr) {
      return dnnl::binary::primitive_desc(dev_ctx.GetEngine(), kAlgorithms[static_cast<int>(op)],
                                          describe(left_dims), describe(right_dims),
                                          describe(*Broadcast(left_dims, right_dims)), attr);
    });
  });
  const DenseTensor result = dev_ctx.Empty({x.dtype(), dims}, order);
  primitive->Run(dev_ctx,
                 {{DNNL_ARG_SRC_0, &left}, {DNNL_ARG_SRC_1, &right}, {DNNL_ARG_DST, &result}});
  return result;
}

// By hand: oneDNN's reduction is fast only over trailing axes, and adds up in float32.
template <>
DenseTensor SumTo(const OneDNNContext& dev_ctx, const DenseTensor& x, const DDim& dims) {
  const DDim order = x.AxisOrder();
  if (product(dims) == x.numel()) {
    const int added = x.rank() - dims.size();
    const DenseTensor copy = Copy(dev_ctx, x, x.dtype(), order);
    return copy.View(dims, copy.strides().Slice(added, x.rank()));
  }
  const DDim aligned = dims.Aligned(x.rank(), 1);
  DDim have = x.dims().Permuted(order), want = aligned.Permuted(order);
  MergeAxes(have, want);
  DenseTensor sums = x.Permuted(order);
  for (int axis = 0; axis < have.size(); ++axis) {
    if (have[axis] == want[axis]) continue;
    const int64_t inner = product(have.Slice(axis + 1, have.size()));
    sums = SumMiddleAxis(dev_ctx, sums.Reshaped({product(want.Slice(0, axis)), have[axis], inner}));
  }
  return sums.View(dims, DenseStrides(aligned, order).Slice(x.rank() - dims.size(), x.rank()));
}

// oneDNN's relu turns NaN into 0. A plain loop keeps it, and is bound by memory all the same.
template <>
DenseTensor Relu(const OneDNNContext& dev_ctx, const DenseTensor& x) {
  return Zip(dev_ctx, x, x, [](float value, float) { return value <= 0 ? 0 : value; });
}

template <>
DenseTensor ReluGrad(const OneDNNContext& dev_ctx, const DenseTensor& out,
                     const DenseTensor& out_grad) {
  return Zip(dev_ctx, out, out_grad, [](float y, float dy) { return y <= 0 ? 0 : dy; });
}

}  // namespace phi

PD_REGISTER_KERNEL(add, OneDNN, ONEDNN, phi::AddKernel, float) {}
PD_REGISTER_KERNEL(add_grad, OneDNN, ONEDNN, phi::AddGradKernel, float) {}
PD_REGISTER_KERNEL(subtract, OneDNN, ONEDNN, phi::SubtractKernel, float) {}
PD_REGISTER_KERNEL(subtract_grad, OneDNN, ONEDNN, phi::SubtractGradKernel, float) {}
PD_REGISTER_KERNEL(multiply, OneDNN, ONEDNN, phi::MultiplyKernel, float) {}
PD_REGISTER_KERNEL(multiply_grad, OneDNN, ONEDNN, phi::MultiplyGradKernel, float) {}
PD_REGISTER_KERNEL(divide, OneDNN, ONEDNN, phi::DivideKernel, float) {}
PD_REGISTER_KERNEL(divide_grad, OneDNN, ONEDNN, phi::DivideGradKernel, float) {}
PD_REGISTER_KERNEL(relu, OneDNN, ONEDNN, phi::ReluKernel, float) { kernel->SetName("loop"); }
PD_REGISTER_KERNEL(relu_grad, OneDNN, ONEDNN, phi::ReluGradKernel, float) {
  kernel->SetName("loop");
}
