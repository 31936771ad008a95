// The convolution kernels named "simd". They leave to oneDNN's the calls for which conv_choice.cc
// would choose nothing else.
#include "impl/host/simd.h"
#include "impl/kernels/fused_kernels.h"
#include "onednn/tuned/conv_choice.h"
#include "onednn/tuned/priority.h"
#include "phi/ops/conv2d_grad.h"

template <>
phi::DenseTensor phi::ConvTransposed<phi::OneDNNContext, phi::simd::InputGrad>(
    const OneDNNContext& dev_ctx, const ConvGeometry& g, const DenseTensor& x,
    const DenseTensor& filter, const Epilogue& epilogue) {
  return simd::InputGrad(dev_ctx, g, filter, x, epilogue);
}

namespace phi::simd {
namespace {

struct BothGradients {
  using Context = OneDNNContext;

  template <typename T>
  static void Run(const Context& dev_ctx, const auto& args, DenseTensor* const* outputs) {
    DenseTensor *const input_grad = outputs[0], *const filter_grad = outputs[1];
    const ConvGeometry g = ConvGeometryOf(args);
    const DenseTensor x = g.format.ToChannelsFirst(args.input);
    const DenseTensor dy =
        InOrder(dev_ctx, g.format.ToChannelsFirst(args.out_grad), ChannelsLastOrder(4));
    if (input_grad) *input_grad = g.format.ToCall(InputGrad(dev_ctx, g, args.filter, dy, {}));
    if (filter_grad) *filter_grad = FilterGrad(dev_ctx, g, x, dy);
  }
};

bool OwnsAGradient(const Extras& extras, const ConvGeometry& g, const DenseTensor& filter) {
  return OwnsInputGrad(extras, g, filter) || OwnsFilterGrad(extras, g);
}

template <typename Op, auto kOwns>
std::string WhyNotOurs(const Call& call) {
  if (BestIsa() == Isa::kBaseline) return kNeedsAvx2;
  const auto args = Op::Unbox(call);
  return kOwns(call.options.extras, ConvGeometryOf(args), args.filter) ? "" : "left to oneDNN";
}

template <typename Family, auto kOwns>
void Register(Module& module, void (*honour)(Kernel*), auto... operators) {
  const auto describe = [=]<typename Op>(Op, Kernel* kernel) {
    Prefer(kernel, WhyNotOurs<Op, kOwns>);
    honour(kernel);
  };
  RegisterFamily<Family, float>(module, DataLayout::ONEDNN, describe, operators...);
}

PHI_REGISTER(module) {
  using Plain = ConvFamily<OneDNNContext, Forward>;
  Register<Plain, OwnsForward>(module, HonourFusedExtras, ops::conv1d{}, ops::conv2d{},
                               ops::depthwise_conv2d{});
  Register<FusedConvFamily<Plain>, OwnsForward>(module, HonourActivationAndPrecision,
                                                ops::fused_conv2d{});
  Register<ConvTransposeFamily<OneDNNContext, InputGrad>, OwnsInputGrad>(
      module, HonourFusedExtras, ops::conv2d_transpose{}, ops::conv2d_transpose_bias{});
  Register<BothGradients, OwnsAGradient>(module, KeepDefaults, ops::conv2d_grad{});
}

}  // namespace
}  // namespace phi::simd
