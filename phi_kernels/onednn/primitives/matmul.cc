#include "onednn/primitives/matmul.h"

#include "impl/kernels/matmul_kernels.h"
#include "onednn/backend.h"
#include "onednn/primitives/bfloat16.h"
#include "onednn/primitives/epilogue.h"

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
  DenseTensor Weights(const OneDNNContext& dev_ctx, const DenseTensor& b) const {
    return packed_b ? packed_b->Pack(dev_ctx, b) : InOrder(dev_ctx, b, OperandOrder(b));
  }

  onednn::Primitive primitive;
  std::shared_ptr<const onednn::Layout> packed_b;
};

std::shared_ptr<const MatMulState> GetState(const OneDNNContext& dev_ctx, const DenseTensor& a,
                                            const DenseTensor& b, const Epilogue& epilogue) {
  const DDim a_order = OperandOrder(a), b_order = OperandOrder(b);
  const bool pack = b.rank() == 2 && b.storage()->packed_forms();
  const StateKey key(a.dtype(), a.dims(), a_order, b.dims(), b_order, pack,
                     onednn::KeyOf(epilogue));
  return dev_ctx.State(key, [&] {
    onednn::Primitive primitive([&](dnnl::primitive_attr& attr) {
      attr.set_post_ops(onednn::PostOps(epilogue));
      auto weights = onednn::Describe(b, b_order);
      if (pack)
        weights = {weights.get_dims(), weights.get_data_type(), dnnl::memory::format_tag::any};
      dnnl::memory::desc bias;
      if (epilogue.bias) bias = onednn::Describe(WithRank(*epilogue.bias, b.rank()));
      const dnnl::matmul::primitive_desc desc(
          dev_ctx.GetEngine(), onednn::Describe(a, a_order), weights, bias,
          onednn::Describe({DataType::FLOAT32, ProductDims(a.dims(), b.dims())}), attr);
      onednn::DeclineSlowBfloat16(desc);
      return desc;
    });
    return MatMulState{primitive,
                       pack ? onednn::Layout::Of(primitive.desc().weights_desc(0)) : nullptr};
  });
}

}  // namespace

DenseTensor onednn::MultiplyByPrimitive(const OneDNNContext& dev_ctx, const DenseTensor& a,
                                        const DenseTensor& b, const Epilogue& epilogue) {
  const auto state = GetState(dev_ctx, a, b, epilogue);
  const DenseTensor left = InOrder(dev_ctx, a, OperandOrder(a)), right = state->Weights(dev_ctx, b);
  const DenseTensor result =
      epilogue.residual ? Copy(dev_ctx, *epilogue.residual, DataType::FLOAT32,
                               DDim::Axes(epilogue.residual->rank()))
                        : dev_ctx.Empty({DataType::FLOAT32, ProductDims(a.dims(), b.dims())});
  state->primitive.Run(dev_ctx, {{DNNL_ARG_SRC, &left},
                                 {DNNL_ARG_WEIGHTS, &right},
                                 {DNNL_ARG_BIAS, epilogue.bias},
                                 {DNNL_ARG_DST, &result}});
  return onednn::Activated(dev_ctx, result, epilogue.activation);
}

}  // namespace phi
