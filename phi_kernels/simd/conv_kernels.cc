// The convolution kernels named "simd", which are tried before oneDNN's.
#include <chrono>

#include "impl/conv_grad_kernels.h"
#include "impl/conv_kernels.h"
#include "simd/convolve.h"
#include "simd/filter_grad.h"
#include "simd/tuning_cache.h"

namespace phi::simd {
namespace {

// Below this many multiplications, a measurement is mostly noise.
constexpr double kWorthSearching = 1 << 22;

std::optional<Algorithm> Named(std::string_view name, const ConvGeometry& g) {
  const auto found = std::ranges::find(kAlgorithmNames, name);
  if (found == kAlgorithmNames.end()) return std::nullopt;
  const auto algorithm = static_cast<Algorithm>(found - kAlgorithmNames.begin());
  return Supports(algorithm, g) ? std::optional(algorithm) : std::nullopt;
}

bool IsKept(const DenseTensor& filter) { return filter.storage()->packed_forms(); }

// Nothing if the call asks for a search.
std::optional<Algorithm> Chosen(const Extras& extras, const ConvGeometry& g,
                                const DenseTensor& filter) {
  if (const std::string* name = extras.Find(extra::conv_algorithm); name && *name != "auto") {
    return Named(*name, g).value_or(Algorithm::kOneDNN);
  }
  const double work = static_cast<double>(product(g.output)) * product(g.filter.Slice(1, 4));
  if (extras.Get(extra::exhaustive_search) && work >= kWorthSearching) return std::nullopt;
  return DefaultAlgorithm(g, IsKept(filter));
}

std::string_view Fastest(const OneDNNContext& dev_ctx, const ConvGeometry& g,
                         const DenseTensor& input, const DenseTensor& filter,
                         const Epilogue& epilogue) {
  using Clock = std::chrono::steady_clock;
  constexpr int kRounds = 5;
  // The trials leave nothing in the caller's trace, arena or states.
  const CallOptions apart;
  const DeviceContext::CallScope scope(OneDNNContext::ForThisThread(), apart);
  std::string_view fastest;
  auto shortest = Clock::duration::max();
  for (const std::string_view name : kAlgorithmNames) {
    const auto algorithm = Named(name, g);
    if (!algorithm) continue;
    // A copy, so that the caller's constant does not keep the losers' packed forms.
    const DenseTensor copy = Copy(dev_ctx, filter, filter.dtype(), DDim::Axes(4));
    if (IsKept(filter)) copy.storage()->Freeze();
    for (int round = 0; round < kRounds; ++round) {
      const auto start = Clock::now();
      Convolve(dev_ctx, *algorithm, g, input, copy, epilogue);
      const auto taken = Clock::now() - start;
      if (taken < shortest) shortest = taken, fastest = name;
    }
  }
  return fastest;
}

Algorithm Searched(const OneDNNContext& dev_ctx, const ConvGeometry& g, const DenseTensor& input,
                   const DenseTensor& filter, const Epilogue& epilogue) {
  const StateKey key(g.input, g.filter, g.groups, g.strides, g.dilations, g.pad_before, g.pad_after,
                     IsKept(filter));
  return *dev_ctx.State(key, [&] {
    std::string problem = StrCat("conv2d,", NumThreads());
    for (const int64_t word : key) problem += StrCat(",", word);
    std::string winner = FindTuned(problem);
    if (winner.empty()) {
      winner = KeepTuned(problem, std::string(Fastest(dev_ctx, g, input, filter, epilogue)));
    }
    return Named(winner, g).value_or(DefaultAlgorithm(g, IsKept(filter)));
  });
}

DenseTensor Forward(const OneDNNContext& dev_ctx, const ConvGeometry& g, const DenseTensor& input,
                    const DenseTensor& filter, const Epilogue& epilogue) {
  const auto chosen = Chosen(dev_ctx.extras(), g, filter);
  const Algorithm algorithm = chosen ? *chosen : Searched(dev_ctx, g, input, filter, epilogue);
  return Convolve(dev_ctx, algorithm, g, input, filter, epilogue);
}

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

template <typename Op>
ConvGeometry GeometryOf(const Call& call) {
  const auto args = Op::Unbox(call);
  return ResolveConv(args.input.dims(), args.filter.dims(),
                     {2, args.strides, args.paddings, args.padding_algorithm, args.dilations,
                      args.groups, args.data_format});
}

std::string WhyNotFor(const Call& call, const ConvGeometry& g) {
  if (BestIsa() == Isa::kNone) return kNeedsAvx2;
  const bool is_ours = Chosen(call.options.extras, g, *call.tensor(1)) != Algorithm::kOneDNN;
  return is_ours ? "" : "left to oneDNN";
}

template <typename Op>
std::string WhyNotForward(const Call& call) {
  return WhyNotFor(call, GeometryOf<Op>(call));
}

std::string WhyNotGradient(const Call& call) {
  const ConvGeometry g = GeometryOf<ops::conv2d_grad>(call);
  if (g.strides != DDim{1, 1} || product(g.output) == 0) return "left to oneDNN";
  return WhyNotFor(call, Reversed(g));
}

void RunForward(const OneDNNContext& dev_ctx, const DenseTensor& input, const DenseTensor& filter,
                const ConvAttrs& attrs, DenseTensor* out) {
  const ConvGeometry g = ResolveConv(input.dims(), filter.dims(), attrs);
  DenseTensor residual;
  const Epilogue epilogue = ChannelsFirstEpilogue(dev_ctx, g, &residual);
  *out = g.format.ToCall(Forward(dev_ctx, g, g.format.ToChannelsFirst(input), filter, epilogue));
}

template <typename T, typename Context>
void Conv2d(const Context& dev_ctx, const DenseTensor& input, const DenseTensor& filter,
            const std::vector<int>& strides, const std::vector<int>& paddings,
            const std::string& padding_algorithm, const std::vector<int>& dilations, int groups,
            const std::string& data_format, DenseTensor* out) {
  RunForward(dev_ctx, input, filter,
             {2, strides, paddings, padding_algorithm, dilations, groups, data_format}, out);
}

template <typename T, typename Context>
void Depthwise(const Context& dev_ctx, const DenseTensor& input, const DenseTensor& filter,
               const std::vector<int>& strides, const std::vector<int>& paddings,
               const std::string& padding_algorithm, int groups, const std::vector<int>& dilations,
               const std::string& data_format, DenseTensor* out) {
  RunForward(dev_ctx, input, filter,
             {2, strides, paddings, padding_algorithm, dilations, groups, data_format}, out);
}

template <typename T, typename Context>
void Conv2dGrad(const Context& dev_ctx, const DenseTensor& input, const DenseTensor& filter,
                const DenseTensor& out_grad, const std::vector<int>& strides,
                const std::vector<int>& paddings, const std::string& padding_algorithm,
                const std::vector<int>& dilations, int groups, const std::string& data_format,
                DenseTensor* input_grad, DenseTensor* filter_grad) {
  const ConvGeometry g =
      ResolveConv(input.dims(), filter.dims(),
                  {2, strides, paddings, padding_algorithm, dilations, groups, data_format});
  const DenseTensor dy = InOrder(dev_ctx, g.format.ToChannelsFirst(out_grad), ChannelsLastOrder(4));
  if (input_grad) {
    const ConvGeometry reversed = Reversed(g);
    *input_grad = g.format.ToCall(Forward(dev_ctx, reversed, dy, Reversed(filter, reversed), {}));
  }
  if (filter_grad) *filter_grad = FilterGrad(dev_ctx, g, g.format.ToChannelsFirst(input), dy);
}

}  // namespace
}  // namespace phi::simd

PD_REGISTER_KERNEL(conv2d, OneDNN, ONEDNN, phi::simd::Conv2d, float) {
  kernel->SetName("simd");
  kernel->SetWhyNot(phi::simd::WhyNotForward<phi::ops::conv2d>);
  phi::HonourFusedExtras(kernel);
}
PD_REGISTER_KERNEL(depthwise_conv2d, OneDNN, ONEDNN, phi::simd::Depthwise, float) {
  kernel->SetName("simd");
  kernel->SetWhyNot(phi::simd::WhyNotForward<phi::ops::depthwise_conv2d>);
  phi::HonourFusedExtras(kernel);
}
PD_REGISTER_KERNEL(conv2d_grad, OneDNN, ONEDNN, phi::simd::Conv2dGrad, float) {
  kernel->SetName("simd");
  kernel->SetWhyNot(phi::simd::WhyNotGradient);
}
