#include "impl/kernels/manipulation_kernels.h"
#include "onednn/backend.h"
#include "phi/core/strided.h"

namespace phi {
namespace {

// A reorder is compiled for each shape. That pays for transposing an axis too short to fill one of
// CopyInto's vectors, such as an image's three colours.
bool ReorderIsFaster(const DenseTensor& x, const DDim& order) {
  constexpr int64_t kMinElements = 1 << 12;
  if (x.dtype() != DataType::FLOAT32 || x.numel() < kMinElements) return false;
  if (!x.is_dense() || x.IsDenseIn(order)) return false;
  const auto is_narrow = [&](const DDim& axes) {
    const int64_t innermost = x.dims()[axes[x.rank() - 1]];
    return innermost == 2 || innermost == 3;
  };
  return is_narrow(order) || is_narrow(x.AxisOrder());
}

}  // namespace

template <>
DenseTensor Copy(const OneDNNContext& dev_ctx, const DenseTensor& x, DataType dtype,
                 const DDim& order) {
  DenseTensor copy = dev_ctx.Empty({dtype, x.dims()}, order);
  if (dtype == x.dtype() && !ReorderIsFaster(x, order)) {
    CopyInto(x, &copy);
    return copy;
  }
  const DDim from = x.AxisOrder();
  const auto reorder = dev_ctx.State(StateKey(x.dims(), x.dtype(), from, dtype, order), [&] {
    return onednn::Primitive([&](auto& attr) {
      return dnnl::reorder::primitive_desc(dev_ctx.GetEngine(), onednn::Describe(x, from),
                                           dev_ctx.GetEngine(), onednn::Describe(copy, order),
                                           attr);
    });
  });
  reorder->Run(dev_ctx, {{DNNL_ARG_FROM, &x}, {DNNL_ARG_TO, &copy}});
  return copy;
}

template <>
DenseTensor Full(const OneDNNContext& dev_ctx, const MetaTensor& meta, double value) {
  DenseTensor full = dev_ctx.Empty(meta);
  std::fill_n(full.data<float>(), full.numel(), static_cast<float>(value));
  return full;
}

}  // namespace phi

PD_REGISTER_KERNEL(reshape, OneDNN, ONEDNN, phi::ReshapeKernel, uint8_t, int8_t, phi::float16,
                   phi::bfloat16, float) {}
PD_REGISTER_KERNEL(reshape_grad, OneDNN, ONEDNN, phi::ReshapeGradKernel, uint8_t, int8_t,
                   phi::float16, phi::bfloat16, float) {}
PD_REGISTER_KERNEL(transpose, OneDNN, ONEDNN, phi::TransposeKernel, uint8_t, int8_t, phi::float16,
                   phi::bfloat16, float) {}
PD_REGISTER_KERNEL(transpose_grad, OneDNN, ONEDNN, phi::TransposeGradKernel, uint8_t, int8_t,
                   phi::float16, phi::bfloat16, float) {}
