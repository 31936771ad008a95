// The arithmetic is in our own vector loops. oneDNN's element-wise primitives lose NaN, have no
// erf, compile code for each new shape, and cost more to start than a small tensor takes.
#include <cstring>

#include "impl/kernels/elementwise_composites.h"
#include "impl/kernels/elementwise_kernels.h"
#include "onednn/backend.h"
#include "onednn/tuned/formulas.h"

namespace phi {
namespace {

// Merges neighbouring axes that broadcast alike.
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

// Comparisons and `where`, by the dtype of their operands. Null for any other function.
simd::TypedLoop TypedLoopOf(Function function, DataType dtype) {
  switch (function) {
#define PHI_PREDICATE(name, ...) \
  case Function::name:           \
    return simd::TypedLoopsOf(dtype).name;
#include "simd/formulas/predicates.h"
    case Function::where:
      return simd::TypedLoopsOf(dtype).where;
    default:
      return nullptr;
  }
}

bool HasLoop(Function function, DataType dtype) {
  return TypedLoopOf(function, dtype) || (dtype == DataType::FLOAT32 && simd::FormulaOf(function));
}

// Runs a step over any count, although its loop takes only whole vectors.
void RunFormula(const Step& step, const Tile& tile, size_t input_count) {
  const simd::Loops& loops = simd::BestLoops();
  const simd::FormulaLoop loop = loops.formulas->*simd::FormulaOf(step.function);
  float attributes[Step::kMaxAttributes];
  std::copy_n(step.attributes, Step::kMaxAttributes, attributes);
  const float* inputs[Tile::kMaxInputs] = {};
  for (size_t t = 0; t < input_count; ++t) inputs[t] = static_cast<const float*>(tile.inputs[t]);
  float* out = static_cast<float*>(tile.out);
  const int64_t rest = tile.count & (loops.lanes - 1), whole = tile.count - rest;
  if (whole) loop(inputs, attributes, out, whole);
  if (!rest) return;
  float padded[Tile::kMaxInputs][simd::kMaxLanes], last[simd::kMaxLanes];
  for (size_t t = 0; t < input_count; ++t) {
    std::fill_n(padded[t], simd::kMaxLanes, 0.f);
    std::memcpy(padded[t], inputs[t] + whole, rest * sizeof(float));
    inputs[t] = padded[t];
  }
  loop(inputs, attributes, last, loops.lanes);
  std::memcpy(out + whole, last, rest * sizeof(float));
}

// A kernel that is one Map may write to its input. The others here replace their outputs.
void NameLoop(Kernel* kernel) {
  kernel->SetName("loop");
  kernel->WorksInPlace();
}

// For an operator that other backends serve by a block, which could not write to its input.
template <typename Op, Function function>
void AddMapKernel(Module& module) {
  const auto run = [](const DeviceContext& dev_ctx, const Call& call) {
    map_kernels::Run(static_cast<const OneDNNContext&>(dev_ctx), function, call);
  };
  module.AddKernel(Op::kKernelName, Op::kSignature, OneDNNContext::kBackend, DataLayout::STRIDED,
                   DataType::FLOAT32, run,
                   [](const KernelKey&, Kernel* kernel) { NameLoop(kernel); });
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
void MapTile<OneDNNContext>(std::span<const Step> steps, MapInputs inputs, DataType,
                            const Tile& first) {
  if (const simd::TypedLoop loop = TypedLoopOf(steps[0].function, inputs.back()->dtype())) {
    if (steps.size() > 1)
      Throw(ErrorCode::kInternal, "no step can follow a comparison or a choice");
    return loop(first.inputs, first.out, first.count);
  }
  for (const DenseTensor* input : inputs) {
    if (input->dtype() != DataType::FLOAT32) {
      Throw(ErrorCode::kUnsupported, "the vector loops take no ", input->dtype());
    }
  }
  Tile tile = first;
  size_t input_count = inputs.size();
  for (const Step& step : steps) {
    RunFormula(step, tile, input_count);
    tile.inputs[0] = tile.out;
    input_count = 1;
  }
}

template <>
DenseTensor Binary(const OneDNNContext& dev_ctx, BinaryOp op, const DenseTensor& x,
                   const DenseTensor& y) {
  if (x.dims() == y.dims()) return Map(dev_ctx, {FunctionOf(op)}, {&x, &y}, x);
  return Map(dev_ctx, {FunctionOf(op)}, {&x, &y}, {x.dtype(), *Broadcast(x.dims(), y.dims())});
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

template <>
DenseTensor Relu(const OneDNNContext& dev_ctx, const DenseTensor& x) {
  return Map(dev_ctx, {Function::relu}, {&x}, x);
}

template <>
DenseTensor ReluGrad(const OneDNNContext& dev_ctx, const DenseTensor& out,
                     const DenseTensor& out_grad) {
  return Map(dev_ctx, {Function::relu_grad}, {&out, &out_grad}, out);
}

}  // namespace phi

PHI_REGISTER(module) {
  phi::RegisterMapKernels<phi::OneDNNContext>(module, phi::HasLoop, phi::NameLoop);
}

PHI_REGISTER(module) {
  using namespace phi;
  AddMapKernel<ops::add, Function::add>(module);
  AddMapKernel<ops::subtract, Function::subtract>(module);
  AddMapKernel<ops::multiply, Function::multiply>(module);
  AddMapKernel<ops::divide, Function::divide>(module);
  AddMapKernel<ops::relu, Function::relu>(module);
}

PD_REGISTER_KERNEL(add_grad, OneDNN, ONEDNN, phi::AddGradKernel, float) { phi::NameLoop(kernel); }
PD_REGISTER_KERNEL(subtract_grad, OneDNN, ONEDNN, phi::SubtractGradKernel, float) {
  phi::NameLoop(kernel);
}
PD_REGISTER_KERNEL(multiply_grad, OneDNN, ONEDNN, phi::MultiplyGradKernel, float) {
  phi::NameLoop(kernel);
}
PD_REGISTER_KERNEL(divide_grad, OneDNN, ONEDNN, phi::DivideGradKernel, float) {
  phi::NameLoop(kernel);
}
PD_REGISTER_KERNEL(relu_grad, OneDNN, ONEDNN, phi::ReluGradKernel, float) { phi::NameLoop(kernel); }
PD_REGISTER_KERNEL(add_n, OneDNN, ONEDNN, phi::AddNKernel, float) { phi::NameLoop(kernel); }
PD_REGISTER_KERNEL(add_n_grad, OneDNN, ONEDNN, phi::AddNGradKernel, float) {
  phi::NameLoop(kernel);
}
PD_REGISTER_KERNEL(prelu, OneDNN, ONEDNN, phi::PreluKernel, float) { phi::NameLoop(kernel); }
PD_REGISTER_KERNEL(prelu_grad, OneDNN, ONEDNN, phi::PreluGradKernel, float) {
  phi::NameLoop(kernel);
}
PD_REGISTER_KERNEL(sgd, OneDNN, STRIDED, phi::SgdKernel, float) { phi::NameLoop(kernel); }
PD_REGISTER_KERNEL(fused_softplus, OneDNN, STRIDED, phi::FusedSoftplusKernel, float) {
  phi::NameLoop(kernel);
}
PD_REGISTER_KERNEL(fused_elementwise_add, OneDNN, STRIDED, phi::FusedElementwiseAddKernel, float) {
  phi::NameLoop(kernel);
}
PD_REGISTER_KERNEL(fused_elementwise_sub, OneDNN, STRIDED, phi::FusedElementwiseSubKernel, float) {
  phi::NameLoop(kernel);
}
PD_REGISTER_KERNEL(fused_elementwise_mul, OneDNN, STRIDED, phi::FusedElementwiseMulKernel, float) {
  phi::NameLoop(kernel);
}
PD_REGISTER_KERNEL(fused_elementwise_div, OneDNN, STRIDED, phi::FusedElementwiseDivKernel, float) {
  phi::NameLoop(kernel);
}
