// By hand: oneDNN's reduction adds up in float32, drops NaN, and is fast only over trailing axes.
//
// Neighbouring reduced axes are merged, so each step reduces the middle of [outer, length, inner].
// Vectors run along `inner`, with a total for each column, or along the line itself if inner is 1.
#include <cmath>

#include "impl/kernels/reduction_kernels.h"
#include "onednn/backend.h"
#include "onednn/tuned/vectorized.h"

namespace phi {
namespace {

// The running totals of this many columns stay in the first-level cache.
constexpr int64_t kColumns = 512;
// Longer lines are cut into pieces, so that threads share even one line. The cuts do not depend on
// the number of threads, and so neither does the result.
constexpr int64_t kPieceElements = 1 << 16;

// Row-major [outer, length, inner] to [outer, inner]; each total is then divided by `divisor`.
template <typename Total, typename Combine>
void ReduceMiddle(const OneDNNContext& dev_ctx, const float* x, int64_t outer, int64_t length,
                  int64_t inner, Total identity, Combine combine, Total divisor, float* out) {
  const int64_t strips = (inner + kColumns - 1) / kColumns, widest = std::min(inner, kColumns);
  const int64_t piece = std::min(length, kPieceElements / widest);
  const int64_t pieces = (length + piece - 1) / piece;
  DenseTensor partial;
  if (pieces > 1) partial = dev_ctx.Empty({kDataTypeOf<Total>, {outer, pieces, inner}});
  Total* partials = pieces > 1 ? partial.data<Total>() : nullptr;

  onednn::VectorizedFor(
      outer * pieces * strips, piece * widest / 2, [&](int64_t begin, int64_t end) {
        Total totals[kColumns];
        for (int64_t task = begin; task < end; ++task) {
          const int64_t row = strips > 1 ? task / strips : task;
          const int64_t first = (task - row * strips) * kColumns;
          const int64_t line = pieces > 1 ? row / pieces : row,
                        start = (row - line * pieces) * piece;
          const int64_t count = std::min(piece, length - start);
          const int64_t width = std::min(kColumns, inner - first);
          const float* terms = x + (line * length + start) * inner + first;
          if (inner == 1) {
            totals[0] = onednn::Fold(count, identity, [&](int64_t i) { return terms[i]; }, combine);
          } else {
            std::fill_n(totals, width, identity);
            for (int64_t i = 0; i < count; ++i, terms += inner) {
              for (int64_t j = 0; j < width; ++j) totals[j] = combine(totals[j], terms[j]);
            }
          }
          if (partials) {
            std::copy_n(totals, width, partials + row * inner + first);
          } else {
            for (int64_t j = 0; j < width; ++j) out[row * inner + first + j] = totals[j] / divisor;
          }
        }
      });
  for (int64_t line = 0; partials && line < outer; ++line) {
    Total* totals = partials + line * pieces * inner;
    for (int64_t p = 1; p < pieces; ++p) {
      for (int64_t j = 0; j < inner; ++j) totals[j] = combine(totals[j], totals[p * inner + j]);
    }
    for (int64_t j = 0; j < inner; ++j) out[line * inner + j] = totals[j] / divisor;
  }
}

DenseTensor ReduceMiddle(const OneDNNContext& dev_ctx, ReduceOp op, const DenseTensor& x,
                         int64_t length, int64_t inner) {
  const int64_t outer = x.numel() / length / inner;
  DenseTensor result = dev_ctx.Empty({x.dtype(), {outer, inner}});
  const auto reduce = [&]<typename Total>(Total identity, auto combine, Total divisor) {
    ReduceMiddle(dev_ctx, x.data<float>(), outer, length, inner, identity, combine, divisor,
                 result.data<float>());
  };
  if (op == ReduceOp::kMax) {
    reduce(-INFINITY, [](float a, float b) { return (b > a) | (b != b) ? b : a; }, 1.f);
  } else if (op == ReduceOp::kMin) {
    reduce(INFINITY, [](float a, float b) { return (b < a) | (b != b) ? b : a; }, 1.f);
  } else {
    reduce(0.0, [](double a, double b) { return a + b; }, op == ReduceOp::kMean ? length : 1.0);
  }
  return result;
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
