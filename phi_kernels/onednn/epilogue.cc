#include "epilogue.h"

#include "backend.h"
#include "impl/blocks.h"

namespace phi {

dnnl::algorithm onednn::AlgorithmOf(Activation::Kind kind) {
  using enum dnnl::algorithm;
  switch (kind) {
    case Activation::kNone:
      break;
    case Activation::kAbs:
      return eltwise_abs;
    case Activation::kClip:
      return eltwise_clip_v2;
    case Activation::kGeluErf:
      return eltwise_gelu_erf;
    case Activation::kGeluTanh:
      return eltwise_gelu_tanh;
    case Activation::kHardSigmoid:
      return eltwise_hardsigmoid;
    case Activation::kHardSwish:
      return eltwise_hardswish;
    case Activation::kMish:
      return eltwise_mish;
    case Activation::kRelu:
      return eltwise_relu;
    case Activation::kSigmoid:
      return eltwise_logistic;
    case Activation::kSqrt:
      return eltwise_sqrt;
    case Activation::kSwish:
      return eltwise_swish;
    case Activation::kTanh:
      return eltwise_tanh;
  }
  return undef;
}

dnnl::post_ops onednn::PostOps(const Epilogue& epilogue) {
  const auto [kind, alpha, beta] = epilogue.activation;
  dnnl::post_ops steps;
  if (epilogue.residual) steps.append_sum();
  if (kind) steps.append_eltwise(AlgorithmOf(kind), alpha, beta);
  return steps;
}

template <>
DenseTensor ApplyEpilogue(const OneDNNContext& dev_ctx, DenseTensor result,
                          const Epilogue& epilogue) {
  if (epilogue.bias) {
    DDim per_channel = DDim::Filled(result.rank(), 1);
    per_channel[1] = result.dims()[1];
    result = Binary(dev_ctx, BinaryOp::kAdd, result, epilogue.bias->Reshaped(per_channel));
  }
  if (epilogue.residual) result = Binary(dev_ctx, BinaryOp::kAdd, result, *epilogue.residual);
  const Activation& activation = epilogue.activation;
  if (!activation.kind) return result;
  const StateKey key(result.numel(), activation.kind, activation.alpha, activation.beta);
  const auto primitive = dev_ctx.State(key, [&] {
    return onednn::Primitive([&](auto& attr) {
      const auto flat = onednn::Describe({result.dtype(), {result.numel()}});
      return dnnl::eltwise_forward::primitive_desc(dev_ctx.GetEngine(),
                                                   dnnl::prop_kind::forward_inference,
                                                   onednn::AlgorithmOf(activation.kind), flat, flat,
                                                   activation.alpha, activation.beta, attr);
    });
  });
  primitive->Run(dev_ctx, {{DNNL_ARG_SRC, &result}, {DNNL_ARG_DST, &result}});
  return result;
}

}  // namespace phi
