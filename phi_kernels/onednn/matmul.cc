#include "backend.h"
#include "impl/matmul_kernels.h"

namespace phi {
namespace {

// oneDNN reads row-major matrices, or a row-major batch of transposed ones.
DDim OperandOrder(const DenseTensor& operand) {
  DDim order = DDim::Axes(operand.rank());
  if (!operand.is_contiguous() && SwapLastAxes(operand).is_contiguous()) {
    std::swap(order[operand.rank() - 1], order[operand.rank() - 2]);
  }
  return order;
}

struct MatMulState {
  onednn::Primitive primitive;
  std::shared_ptr<const onednn::Layout> packed_b;
};

}  // namespace

template <>
DenseTensor MatMul(const OneDNNContext& dev_ctx, const DenseTensor& a, const DenseTensor& b) {
  const DDim a_order = OperandOrder(a), b_order = OperandOrder(b);
  const bool pack = b.rank() == 2 && b.storage()->packed_forms();
  const DenseTensor result = dev_ctx.Empty({a.dtype(), ProductDims(a.dims(), b.dims())});
  const auto state = dev_ctx.State(StateKey(a.dims(), a_order, b.dims(), b_order, pack), [&] {
    onednn::Primitive primitive([&](auto& attr) {
      auto weights = onednn::Describe(b, b_order);
      if (pack)
        weights = {weights.get_dims(), weights.get_data_type(), dnnl::memory::format_tag::any};
      return dnnl::matmul::primitive_desc(dev_ctx.GetEngine(), onednn::Describe(a, a_order),
                                          weights, onednn::Describe(result), attr);
    });
    return MatMulState{primitive,
                       pack ? onednn::Layout::Of(primitive.desc().weights_desc(0)) : nullptr};
  });
  const DenseTensor left = InOrder(dev_ctx, a, a_order);
  const DenseTensor right = pack ? state->packed_b->Pack(dev_ctx, b) : InOrder(dev_ctx, b, b_order);
  state->primitive.Run(
      dev_ctx, {{DNNL_ARG_SRC, &left}, {DNNL_ARG_WEIGHTS, &right}, {DNNL_ARG_DST, &result}});
  return result;
}

}  // namespace phi

PD_REGISTER_KERNEL(matmul, OneDNN, ONEDNN, phi::MatmulKernel, float) {
  kernel->Honours(phi::extra::force_fp32_output);
}
PD_REGISTER_KERNEL(matmul_grad, OneDNN, ONEDNN, phi::MatmulGradKernel, float) {}
