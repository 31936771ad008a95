#include "backend.h"
#include "impl/manipulation_kernels.h"
#include "phi/core/strided.h"

namespace phi {

template <>
DenseTensor Copy(const OneDNNContext& dev_ctx, const DenseTensor& x, DataType dtype,
                 const DDim& order) {
  DenseTensor copy = dev_ctx.Empty({dtype, x.dims()}, order);
  // A reorder is compiled for each shape, which pays only for transposing float32.
  if (dtype == x.dtype() && (dtype != DataType::FLOAT32 || x.IsDenseIn(order) || !x.is_dense())) {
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

PD_REGISTER_KERNEL(reshape, OneDNN, ONEDNN, phi::ReshapeKernel, uint8_t, int8_t, phi::float16,
                   phi::bfloat16, float) {}
PD_REGISTER_KERNEL(reshape_grad, OneDNN, ONEDNN, phi::ReshapeGradKernel, uint8_t, int8_t,
                   phi::float16, phi::bfloat16, float) {}
PD_REGISTER_KERNEL(transpose, OneDNN, ONEDNN, phi::TransposeKernel, uint8_t, int8_t, phi::float16,
                   phi::bfloat16, float) {}
PD_REGISTER_KERNEL(transpose_grad, OneDNN, ONEDNN, phi::TransposeGradKernel, uint8_t, int8_t,
                   phi::float16, phi::bfloat16, float) {}
PD_REGISTER_KERNEL(cast, OneDNN, ONEDNN, phi::CastKernel, float) {
  kernel->SetWhyNot(phi::WhyNotCast);
}
PD_REGISTER_KERNEL(cast_grad, OneDNN, ONEDNN, phi::CastGradKernel, float) {
  kernel->SetWhyNot(phi::WhyNotCast);
}
