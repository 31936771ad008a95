// By hand: oneDNN's reduction adds up in float32, drops NaN, and is fast only over trailing axes.
//
// Neighbouring reduced axes are merged, so each step reduces the middle of [outer, length, inner].
#include "impl/host/simd.h"
#include "impl/kernels/reduction_kernels.h"
#include "onednn/backend.h"

namespace phi {
namespace {

// Longer lines are cut into pieces, so that threads share even one line. The cuts do not depend on
// the number of threads, and so neither does the result.
constexpr int64_t kPieceElements = 1 << 16;

// Row-major [outer, length, inner] to [outer, inner]; each total is then divided by `divisor`.
template <typename Total>
DenseTensor ReduceMiddle(const OneDNNContext& dev_ctx, const simd::Reducer<Total>& reducer,
                         const DenseTensor& x, int64_t length, int64_t inner, Total divisor) {
  const int64_t outer = x.numel() / length / inner, widest = std::min(inner, simd::kStripColumns);
  const int64_t piece = std::min(length, kPieceElements / widest);
  const int64_t pieces = (length + piece - 1) / piece, strips = (inner + widest - 1) / widest;
  const simd::MiddleAxis axis = {outer, length, inner, piece, pieces, strips};
  DenseTensor result = dev_ctx.Empty({x.dtype(), {outer, inner}}), partial;
  if (pieces > 1) partial = dev_ctx.Empty({kDataTypeOf<Total>, {outer, pieces, inner}});
  Total* partials = pieces > 1 ? partial.data<Total>() : nullptr;
  const float* terms = x.data<float>();
  float* out = result.data<float>();
  ParallelFor(outer * pieces * strips, piece * widest / 2, [&](int64_t begin, int64_t end) {
    reducer.run(axis, {begin, end}, terms, divisor, partials, out);
  });
  if (pieces > 1) reducer.join_pieces(axis, divisor, partials, out);
  return result;
}

DenseTensor ReduceMiddle(const OneDNNContext& dev_ctx, ReduceOp op, const DenseTensor& x,
                         int64_t length, int64_t inner) {
  const simd::ReductionLoops& loops = *simd::BestLoops().reduction;
  if (op == ReduceOp::kMax) return ReduceMiddle(dev_ctx, loops.max, x, length, inner, 1.f);
  if (op == ReduceOp::kMin) return ReduceMiddle(dev_ctx, loops.min, x, length, inner, 1.f);
  return ReduceMiddle(dev_ctx, loops.sum, x, length, inner, op == ReduceOp::kMean ? length : 1.0);
}

std::string WhyNotFloat32Result(const Call& call) {
  const DenseTensor* out = call.outputs[0];
  return !out || out->dtype() == DataType::FLOAT32 ? "" : StrCat("the result is ", out->dtype());
}

}  // namespace

// One pass for each run of reduced axes that are neighbours in memory, the innermost first.
template <>
DenseTensor Reduce(const OneDNNContext& dev_ctx, ReduceOp op, const Reduction& r,
                   const DenseTensor& x) {
  const DDim order = x.AxisOrder();
  if (r.count == 1) return Copy(dev_ctx, x, x.dtype(), order);
  DenseTensor totals = x;
  int64_t inner = 1, length = 1;
  for (int i = x.rank() - 1; i >= -1; --i) {
    if (i >= 0 && r.kept[order[i]] == 1) {
      length *= r.input[order[i]];
      continue;
    }
    if (length > 1) totals = ReduceMiddle(dev_ctx, op, totals, std::exchange(length, 1), inner);
    if (i >= 0) inner *= r.input[order[i]];
  }
  return totals.View(r.kept, DenseStrides(r.kept, order));
}

}  // namespace phi

PD_REGISTER_KERNEL(sum, OneDNN, ONEDNN, phi::SumKernel, float) {
  kernel->SetName("loop");
  kernel->SetWhyNot(phi::WhyNotFloat32Result);
}
PD_REGISTER_KERNEL(mean, OneDNN, ONEDNN, phi::MeanKernel, float) { kernel->SetName("loop"); }
PD_REGISTER_KERNEL(max, OneDNN, ONEDNN, phi::MaxKernel, float) { kernel->SetName("loop"); }
PD_REGISTER_KERNEL(min, OneDNN, ONEDNN, phi::MinKernel, float) { kernel->SetName("loop"); }
PD_REGISTER_KERNEL(sum_grad, OneDNN, ONEDNN, phi::SumGradKernel, float) {
  kernel->SetName("loop");
  kernel->SetWhyNot(phi::WhyNotFloat32Result);
}
PD_REGISTER_KERNEL(mean_grad, OneDNN, ONEDNN, phi::MeanGradKernel, float) {
  kernel->SetName("loop");
}
PD_REGISTER_KERNEL(max_grad, OneDNN, ONEDNN, phi::MaxGradKernel, float) { kernel->SetName("loop"); }
PD_REGISTER_KERNEL(min_grad, OneDNN, ONEDNN, phi::MinGradKernel, float) { kernel->SetName("loop"); }
