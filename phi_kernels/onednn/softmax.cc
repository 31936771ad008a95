#include <cmath>
#include <limits>

#include "backend.h"
#include "impl/softmax_kernels.h"
#include "scan.h"

namespace phi {
namespace {

constexpr float kInfinity = std::numeric_limits<float>::infinity();

dnnl::algorithm AlgorithmOf(SoftmaxKind kind) {
  return kind == SoftmaxKind::kLog ? dnnl::algorithm::softmax_log
                                   : dnnl::algorithm::softmax_accurate;
}

dnnl::softmax_forward::primitive_desc DescribeForward(const OneDNNContext& dev_ctx,
                                                      SoftmaxKind kind, const MetaTensor& matrix,
                                                      dnnl::prop_kind purpose,
                                                      const dnnl::primitive_attr& attr) {
  const auto rows = onednn::Describe(matrix);
  return {dev_ctx.GetEngine(), purpose, AlgorithmOf(kind), rows, rows, 1, attr};
}

// A row with NaN or +inf is all NaN; oneDNN marks only that element.
void MendNonFiniteRows(const DenseTensor& x, DenseTensor& result) {
  const auto spoils = [](float value) { return !(value < kInfinity); };
  if (!onednn::AnyOf(x, spoils)) return;
  const int64_t length = x.dims()[1];
  for (int64_t first = 0; first < x.numel(); first += length) {
    const float* row = x.data<float>() + first;
    if (std::any_of(row, row + length, spoils))
      std::fill_n(result.data<float>() + first, length, NAN);
  }
}

}  // namespace

template <>
DenseTensor SoftmaxRows(const OneDNNContext& dev_ctx, SoftmaxKind kind, const DenseTensor& x) {
  const auto primitive = dev_ctx.State(StateKey(kind, x.dims()), [&] {
    return onednn::Primitive([&](auto& attr) {
      return DescribeForward(dev_ctx, kind, x, dnnl::prop_kind::forward_inference, attr);
    });
  });
  DenseTensor result = dev_ctx.Empty(x);
  primitive->Run(dev_ctx, {{DNNL_ARG_SRC, &x}, {DNNL_ARG_DST, &result}});
  MendNonFiniteRows(x, result);
  return result;
}

template <>
DenseTensor SoftmaxRowsGrad(const OneDNNContext& dev_ctx, SoftmaxKind kind, const DenseTensor& out,
                            const DenseTensor& out_grad) {
  const auto primitive = dev_ctx.State(StateKey(kind, out.dims()), [&] {
    return onednn::Primitive([&](auto& attr) {
      const auto rows = onednn::Describe(out);
      return dnnl::softmax_backward::primitive_desc(
          dev_ctx.GetEngine(), AlgorithmOf(kind), rows, rows, rows, 1,
          DescribeForward(dev_ctx, kind, out, dnnl::prop_kind::forward_training, attr), attr);
    });
  });
  DenseTensor result = dev_ctx.Empty(out);
  primitive->Run(
      dev_ctx,
      {{DNNL_ARG_DST, &out}, {DNNL_ARG_DIFF_DST, &out_grad}, {DNNL_ARG_DIFF_SRC, &result}});
  // oneDNN's exp turns NaN into +inf.
  if (kind == SoftmaxKind::kLog && onednn::AnyOf(out, [](float y) { return y != y; })) {
    for (int64_t i = 0; i < out.numel(); ++i) {
      if (std::isnan(out.data<float>()[i])) result.data<float>()[i] = NAN;
    }
  }
  return result;
}

}  // namespace phi

PD_REGISTER_KERNEL(softmax, OneDNN, ONEDNN, phi::SoftmaxKernel, float) {}
PD_REGISTER_KERNEL(softmax_grad, OneDNN, ONEDNN, phi::SoftmaxGradKernel, float) {}
PD_REGISTER_KERNEL(log_softmax, OneDNN, ONEDNN, phi::LogSoftmaxKernel, float) {}
PD_REGISTER_KERNEL(log_softmax_grad, OneDNN, ONEDNN, phi::LogSoftmaxGradKernel, float) {}
