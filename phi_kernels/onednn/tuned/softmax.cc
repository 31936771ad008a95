// By hand: oneDNN's softmax adds up in float32, and marks only the NaN itself in a row.
#include "impl/blocks/elementwise_map.h"
#include "impl/host/simd.h"
#include "impl/kernels/softmax_kernels.h"
#include "onednn/backend.h"
#include "onednn/tuned/softmax_rows.h"

namespace phi {
namespace {

using Steps = simd::SoftmaxStepLoops;

// Runs `step` on `arrays`, which are shaped like `matrix`.
void RunOnRows(const MetaTensor& matrix, auto step, auto*... arrays) {
  const int64_t length = matrix.dims()[1];
  ParallelFor(matrix.dims()[0], 2 * length, [&](int64_t begin, int64_t end) {
    (simd::BestLoops().softmax_steps->*step)({begin, end}, length, arrays...);
  });
}

DenseTensor Exp(const OneDNNContext& dev_ctx, const DenseTensor& x) {
  return Map(dev_ctx, {Function::exp}, {&x}, x);
}

// A NaN, a +inf (inf - inf) or a row of -inf makes the sum NaN, and with it the whole row.
DenseTensor SoftmaxWithoutAvx2(const OneDNNContext& dev_ctx, bool log, const DenseTensor& x) {
  DenseTensor shifted = dev_ctx.Empty(x);
  float* distances = shifted.data<float>();
  RunOnRows(x, &Steps::subtract_largest, x.data<float>(), distances);
  DenseTensor result = Exp(dev_ctx, shifted);
  if (log) {
    RunOnRows(x, &Steps::subtract_log_sum, distances, result.data<float>());
  } else {
    RunOnRows(x, &Steps::divide_by_sum, result.data<float>());
  }
  return result;
}

}  // namespace

template <>
DenseTensor SoftmaxRows(const OneDNNContext& dev_ctx, SoftmaxKind kind, const DenseTensor& x) {
  const bool log = kind == SoftmaxKind::kLog;
  if (BestIsa() == Isa::kBaseline) return SoftmaxWithoutAvx2(dev_ctx, log, x);
  DenseTensor result = dev_ctx.Empty(x);
  simd::SoftmaxOfRows(x.data<float>(), result.data<float>(), x.dims()[0], x.dims()[1], log);
  return result;
}

template <>
DenseTensor SoftmaxRowsGrad(const OneDNNContext& dev_ctx, SoftmaxKind kind, const DenseTensor& out,
                            const DenseTensor& out_grad) {
  const bool log = kind == SoftmaxKind::kLog;
  DenseTensor result = log ? Exp(dev_ctx, out) : dev_ctx.Empty(out);
  const float *y = out.data<float>(), *dy = out_grad.data<float>();
  float* dx = result.data<float>();
  if (log) {
    RunOnRows(out, &Steps::log_grad, dy, dx);
  } else {
    RunOnRows(out, &Steps::grad, y, dy, dx);
  }
  return result;
}

}  // namespace phi

PD_REGISTER_KERNEL(softmax, OneDNN, ONEDNN, phi::SoftmaxKernel, float) {}
PD_REGISTER_KERNEL(softmax_grad, OneDNN, ONEDNN, phi::SoftmaxGradKernel, float) {}
PD_REGISTER_KERNEL(log_softmax, OneDNN, ONEDNN, phi::LogSoftmaxKernel, float) {}
PD_REGISTER_KERNEL(log_softmax_grad, OneDNN, ONEDNN, phi::LogSoftmaxGradKernel, float) {}
