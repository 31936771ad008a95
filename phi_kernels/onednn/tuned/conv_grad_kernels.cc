// The kernel of conv2d_grad named "simd", which is tried before oneDNN's.
#include "impl/kernels/kernel_family.h"
#include "onednn/tuned/conv_choice.h"
#include "onednn/tuned/filter_grad.h"
#include "onednn/tuned/priority.h"
#include "onednn/tuned/run_scheme.h"
#include "phi/ops/conv2d_grad.h"

namespace phi::simd {
namespace {

// At stride 1, the input's gradient is a convolution of the result's with the filter turned round.
ConvGeometry Reversed(const ConvGeometry& g) {
  ConvGeometry reversed = g;
  std::swap(reversed.input, reversed.output);
  if (g.groups == 1) std::swap(reversed.filter[0], reversed.filter[1]);
  for (int axis = 0; axis < 2; ++axis) {
    reversed.pad_before[axis] = g.Reach(axis) - 1 - g.pad_before[axis];
    reversed.pad_after[axis] = g.Reach(axis) - 1 - g.pad_after[axis];
  }
  return reversed;
}

DenseTensor Reversed(const DenseTensor& filter, const ConvGeometry& reversed) {
  DDim strides = filter.strides();
  const int64_t last_tap =
      (filter.dims()[2] - 1) * strides[2] + (filter.dims()[3] - 1) * strides[3];
  if (reversed.groups == 1) std::swap(strides[0], strides[1]);
  strides[2] *= -1;
  strides[3] *= -1;
  return {MetaTensor(filter.dtype(), reversed.filter), filter.storage(),
          static_cast<float*>(filter.raw_data()) + last_tap, strides};
}

bool IsReversible(const ConvGeometry& g) {
  return g.strides == DDim{1, 1} && product(g.output) > 0 &&
         Supports(Algorithm::kDirect, Reversed(g));
}

// The reversed convolution does better, except for a 1x1 filter.
bool InputGradUsesScheme(const Extras& extras, const ConvGeometry& g) {
  return UsesScheme(extras, Unknown::kInputGrad, g) &&
         (!IsReversible(g) || g.filter[2] * g.filter[3] == 1);
}

DenseTensor InputGrad(const OneDNNContext& dev_ctx, const ConvGeometry& g,
                      const DenseTensor& filter, const DenseTensor& out_grad) {
  if (InputGradUsesScheme(dev_ctx.extras(), g)) {
    const auto result = InputGradByScheme(dev_ctx, g, filter, out_grad);
    if (result) return *result;
  } else if (IsReversible(g)) {
    const ConvGeometry reversed = Reversed(g);
    return Forward(dev_ctx, reversed, out_grad, Reversed(filter, reversed), {});
  }
  return ConvInputGrad(dev_ctx, g, filter, out_grad);
}

std::string WhyNotGradient(const Call& call) {
  const ConvGeometry g = ConvGeometryOf(ops::conv2d_grad::Unbox(call));
  if (BestIsa() == Isa::kBaseline) return kNeedsAvx2;
  const Extras& extras = call.options.extras;
  if (InputGradUsesScheme(extras, g) || UsesScheme(extras, Unknown::kFilterGrad, g)) return "";
  return IsReversible(g) ? WhyNotFor(call, Reversed(g)) : "left to oneDNN";
}

struct ConvGradFamily {
  using Context = OneDNNContext;

  template <typename T>
  static void Run(const Context& dev_ctx, const auto& args, DenseTensor* const* outputs) {
    DenseTensor *const input_grad = outputs[0], *const filter_grad = outputs[1];
    const ConvGeometry g = ConvGeometryOf(args);
    const DenseTensor x = g.format.ToChannelsFirst(args.input);
    const DenseTensor dy =
        InOrder(dev_ctx, g.format.ToChannelsFirst(args.out_grad), ChannelsLastOrder(4));
    if (input_grad) *input_grad = g.format.ToCall(InputGrad(dev_ctx, g, args.filter, dy));
    if (filter_grad) *filter_grad = FilterGrad(dev_ctx, g, x, dy);
  }
};

}  // namespace
}  // namespace phi::simd

PHI_REGISTER(module) {
  using namespace phi;
  RegisterFamily<simd::ConvGradFamily, float>(
      module, DataLayout::ONEDNN,
      [](Kernel* kernel) { simd::Prefer(kernel, simd::WhyNotGradient); }, ops::conv2d_grad{});
}
