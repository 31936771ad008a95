#include "backend.h"
#include "impl/manipulation_kernels.h"
#include "phi/core/strided.h"

namespace phi {

template <>
DenseTensor Copy(const OneDNNContext& dev_ctx, const DenseTensor& x, DataType dtype,
                 const DDim& order) {
  DenseTensor copy = dev_ctx.Empty({dtype, x.dims()}, order);
  if (dtype == x.dtype() && x.IsDenseIn(order)) {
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

namespace {

std::string WhyNotCast(const Call& call) {
  const DataType dtype = call.outputs[0]->dtype();
  if (!onednn::HasDataType(dtype)) return StrCat("oneDNN has no ", dtype);
  if (!IsFloating(dtype)) return "oneDNN rounds and saturates integers, where NumPy truncates";
  return "";
}

}  // namespace
}  // namespace phi

PD_REGISTER_KERNEL(reshape, OneDNN, ONEDNN, phi::ReshapeKernel, float) {}
PD_REGISTER_KERNEL(reshape_grad, OneDNN, ONEDNN, phi::ReshapeGradKernel, float) {}
PD_REGISTER_KERNEL(transpose, OneDNN, ONEDNN, phi::TransposeKernel, float) {}
PD_REGISTER_KERNEL(transpose_grad, OneDNN, ONEDNN, phi::TransposeGradKernel, float) {}
PD_REGISTER_KERNEL(cast, OneDNN, ONEDNN, phi::CastKernel, float) {
  kernel->SetWhyNot(phi::WhyNotCast);
}
PD_REGISTER_KERNEL(cast_grad, OneDNN, ONEDNN, phi::CastGradKernel, float) {
  kernel->SetWhyNot(phi::WhyNotCast);
}
