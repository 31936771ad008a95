// The convolution kernels named "simd", which are tried before oneDNN's.
#include <chrono>

#include "impl/kernels/conv_kernels.h"
#include "onednn/tuned/conv_choice.h"
#include "onednn/tuned/priority.h"
#include "onednn/tuned/tuning_cache.h"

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

bool AsksForSearch(const Extras& extras, const ConvGeometry& g) {
  const double work = static_cast<double>(product(g.output)) * product(g.filter.Slice(1, 4));
  return extras.Get(extra::exhaustive_search) && extras.Get(extra::conv_algorithm) == "auto" &&
         work >= kWorthSearching;
}

Algorithm Chosen(const Extras& extras, const ConvGeometry& g, const DenseTensor& filter) {
  if (const std::string* name = extras.Find(extra::conv_algorithm); name && *name != "auto") {
    return Named(*name, g).value_or(Algorithm::kOneDNN);
  }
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
    const auto rival = Named(name, g);
    if (!rival) continue;
    // A copy, so that the caller's constant does not keep the losers' packed forms.
    const DenseTensor copy = Copy(dev_ctx, filter, filter.dtype(), DDim::Axes(4));
    if (IsKept(filter)) copy.storage()->Freeze();
    for (int round = 0; round < kRounds; ++round) {
      const auto start = Clock::now();
      Convolve(dev_ctx, *rival, g, input, copy, epilogue);
      const auto taken = Clock::now() - start;
      if (taken < shortest) shortest = taken, fastest = name;
    }
  }
  return fastest;
}

Algorithm Searched(const OneDNNContext& dev_ctx, Algorithm usual, const ConvGeometry& g,
                   const DenseTensor& input, const DenseTensor& filter, const Epilogue& epilogue) {
  const StateKey key(g.input, g.filter, g.groups, g.strides, g.dilations, g.pad_before, g.pad_after,
                     IsKept(filter));
  return *dev_ctx.State(key, [&] {
    std::string problem = StrCat("conv2d,", NumThreads());
    for (const int64_t word : key) problem += StrCat(",", word);
    std::string winner = FindTuned(problem);
    if (winner.empty()) {
      winner = KeepTuned(problem, std::string(Fastest(dev_ctx, g, input, filter, epilogue)));
    }
    return Named(winner, g).value_or(usual);
  });
}

}  // namespace

DenseTensor Forward(const OneDNNContext& dev_ctx, const ConvGeometry& g, const DenseTensor& input,
                    const DenseTensor& filter, const Epilogue& epilogue) {
  Algorithm algorithm = Chosen(dev_ctx.extras(), g, filter);
  if (AsksForSearch(dev_ctx.extras(), g)) {
    algorithm = Searched(dev_ctx, algorithm, g, input, filter, epilogue);
  }
  return Convolve(dev_ctx, algorithm, g, input, filter, epilogue);
}

std::string WhyNotFor(const Call& call, const ConvGeometry& g) {
  if (BestIsa() == Isa::kBaseline) return kNeedsAvx2;
  const Extras& extras = call.options.extras;
  const bool is_ours =
      AsksForSearch(extras, g) || Chosen(extras, g, *call.tensor(1)) != Algorithm::kOneDNN;
  return is_ours ? "" : "left to oneDNN";
}

}  // namespace phi::simd

PHI_REGISTER(module) {
  using namespace phi;
  const auto describe = []<typename Op>(Op, Kernel* kernel) {
    simd::Prefer(kernel, [](const Call& call) {
      return simd::WhyNotFor(call, ConvGeometryOf(Op::Unbox(call)));
    });
    HonourFusedExtras(kernel);
  };
  RegisterFamily<ConvFamily<OneDNNContext, simd::Forward>, float>(
      module, DataLayout::ONEDNN, describe, ops::conv2d{}, ops::depthwise_conv2d{});
}
