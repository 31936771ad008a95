// Every algorithm for a convolution or one of its gradients is a row of kCandidates. By default the
// cheapest row that takes the shapes is run. conv_algorithm names a row instead, and
// exhaustive_search times them. If a row gives up on the data, the choice is made again without it.
//
// A cost depends on the shapes and on whether the filter is a constant, and never on earlier calls.
// So a new shape needs no measurement, and equal calls round alike.
#include "onednn/tuned/conv_choice.h"

#include <bitset>
#include <chrono>
#include <cmath>

#include "onednn/long_sums.h"
#include "onednn/tuned/convolve.h"
#include "onednn/tuned/implicit_gemm.h"
#include "onednn/tuned/tuning_cache.h"
#include "phi/ops/extras.h"
#include "simd/filter_grad_loops.h"

namespace phi::simd {
namespace {

using enum ConvPass;

// `a` and `b` are the two tensors of the pass's block, in its order.
struct Operands {
  const OneDNNContext& dev_ctx;
  const ConvGeometry& g;
  const DenseTensor &a, &b;
  const Epilogue& epilogue;
};

using Result = std::optional<DenseTensor>;

struct Candidate {
  ConvPass pass;
  // As conv_algorithm and the tuning cache spell it.
  std::string_view name;
  bool (*takes)(const ConvGeometry& g);
  // In multiplications for each pair of channels. Infinite if it is only run by name.
  double (*cost)(const ConvGeometry& g, bool keeps_filter);
  Result (*run)(const Operands& operands);
};

constexpr std::string_view kOneDNN = "onednn";

double Taps(const ConvGeometry& g) { return g.filter[2] * g.filter[3]; }
double Pixels(const ConvGeometry& g) { return g.output[0] * g.output[2] * g.output[3]; }

// Reading a packed weight from memory takes as long as 12 multiplications by it, with which it
// overlaps. Packing it on this very call takes 16 more.
double CostOfWeights(double weights, double uses, bool keeps_filter) {
  return weights * (std::max(uses, 12.0) + (keeps_filter ? 0 : 16));
}

double ForwardCost(const ConvGeometry& g, bool keeps_filter) {
  return CostOfWeights(Taps(g), Pixels(g), keeps_filter);
}

// The transforms add a quarter, and more than is saved if there are few channels to share them.
template <int kTile>
double WinogradCost(const ConvGeometry& g, bool keeps_filter) {
  if (std::min(g.input[1], g.output[1]) < 16) return INFINITY;
  if (kTile == 4 && TransformsTapsLate(g)) {
    return 1.25 * CostOfWeights(9, 5 * TileCount(g, kTile), keeps_filter);
  }
  return 1.25 * CostOfWeights((kTile + 2) * (kTile + 2), TileCount(g, kTile), keeps_filter);
}

double GradientCost(const ConvGeometry& g, bool) { return Taps(g) * Pixels(g); }

// Both images are transformed, which adds a half. The way back to taps costs as much as 8 tiles.
double WinogradFilterGradCost(const ConvGeometry& g, bool) {
  if (std::min(g.input[1], g.output[1]) < BestLoops().filter_grad->panel_width) return INFINITY;
  return 1.5 * FilterGradLoops::kPoints * (TileCount(g, FilterGradLoops::kTile) + 8);
}

bool TakesAll(const ConvGeometry&) { return true; }

template <ConvPass kPass>
bool FitsDirectGradient(const ConvGeometry& g) {
  if (g.groups > 1 || product(g.output) == 0 || !FitsDirect(g)) return false;
  // Vectors run along the input's channels, and a partial one is slow.
  if (g.filter[1] < 256 && g.filter[1] % BestLoops().lanes != 0) return false;
  // With AVX-512, oneDNN is the faster for few channels.
  const int64_t min_channels = BestIsa() != Isa::kAvx512 ? 16 : kPass == kFilterGrad ? 64 : 32;
  return std::min(g.filter[0], g.filter[1]) >= min_channels;
}

bool FitsWinogradGradient(const ConvGeometry& g) {
  return FitsWinograd(g) && product(g.output) > 0;
}

template <auto kBlock>
Result RunWithEpilogue(const Operands& o) {
  return kBlock(o.dev_ctx, o.g, o.a, o.b, o.epilogue);
}

template <int kTile>
Result RunWinograd(const Operands& o) {
  return ConvolveByWinograd(o.dev_ctx, kTile, o.g, o.a, o.b, o.epilogue);
}

template <auto kBlock>
Result RunGradient(const Operands& o) {
  return kBlock(o.dev_ctx, o.g, o.a, o.b);
}

template <auto kBlock>
Result RunWithEpilogueAfter(const Operands& o) {
  const Result result = RunGradient<kBlock>(o);
  return result ? Result(ApplyEpilogue(o.dev_ctx, *result, o.epilogue)) : result;
}

// Of equal costs the first wins. oneDNN's kernels are direct too, but compile code for each shape.
constexpr Candidate kCandidates[] = {
    {kForward, "direct", FitsDirect, ForwardCost, RunWithEpilogue<ConvolveDirectly>},
    {kForward, kOneDNN, TakesAll, ForwardCost, RunWithEpilogue<ConvForward<OneDNNContext>>},
    {kForward, "winograd2", FitsWinograd, WinogradCost<2>, RunWinograd<2>},
    {kForward, "winograd4", FitsWinograd, WinogradCost<4>, RunWinograd<4>},

    {kInputGrad, "direct", FitsPhases, GradientCost, RunWithEpilogue<TransposeByPhases>},
    {kInputGrad, "direct", FitsDirectGradient<kInputGrad>, GradientCost,
     RunWithEpilogueAfter<InputGradDirectly>},
    {kInputGrad, kOneDNN, TakesAll, GradientCost,
     RunWithEpilogueAfter<ConvInputGrad<OneDNNContext>>},

    {kFilterGrad, "direct", FitsDirectGradient<kFilterGrad>, GradientCost,
     RunGradient<FilterGradDirectly>},
    {kFilterGrad, kOneDNN, TakesAll, GradientCost, RunGradient<ConvFilterGrad<OneDNNContext>>},
    {kFilterGrad, "winograd4", FitsWinogradGradient, WinogradFilterGradCost,
     RunGradient<FilterGradByWinograd>},
};

using CandidateSet = std::bitset<std::size(kCandidates)>;

// `name` is a value of conv_algorithm. If that row does not take the shapes, oneDNN's is chosen.
const Candidate& Choose(ConvPass pass, const ConvGeometry& g, bool keeps_filter,
                        std::string_view name, CandidateSet given_up = {}) {
  const bool by_cost = name == "auto";
  const Candidate* best = nullptr;
  double min_cost = INFINITY;
  for (const Candidate& row : kCandidates) {
    if (row.pass != pass || given_up[&row - kCandidates]) continue;
    if (!by_cost && row.name != name && row.name != kOneDNN) continue;
    const double cost = by_cost ? row.cost(g, keeps_filter) : row.name != name;
    if (cost < min_cost && row.takes(g)) best = &row, min_cost = cost;
  }
  return *best;
}

DenseTensor Run(ConvPass pass, const Operands& operands, bool keeps_filter, std::string_view name) {
  for (CandidateSet given_up;;) {
    const Candidate& row = Choose(pass, operands.g, keeps_filter, name, given_up);
    if (Result result = row.run(operands)) return *std::move(result);
    given_up.set(&row - kCandidates);
  }
}

bool IsKept(const DenseTensor& filter) { return filter.storage()->packed_forms(); }

const std::string& NameIn(const Extras& extras) { return extras.Get(extra::conv_algorithm); }

bool AsksForSearch(const Extras& extras, const ConvGeometry& g) {
  // Below this many multiplications, a measurement is mostly noise.
  constexpr double kWorthSearching = 1 << 22;
  return extras.Get(extra::exhaustive_search) && NameIn(extras) == "auto" &&
         Pixels(g) * product(g.filter) >= kWorthSearching;
}

std::string_view Fastest(const Operands& o) {
  using Clock = std::chrono::steady_clock;
  constexpr int kRounds = 5;
  // The trials leave nothing in the caller's trace, arena or states.
  const CallOptions apart;
  const DeviceContext::CallScope scope(OneDNNContext::ForThisThread(), apart);
  std::string_view fastest;
  auto shortest = Clock::duration::max();
  for (const Candidate& row : kCandidates) {
    if (row.pass != kForward || !row.takes(o.g)) continue;
    // A copy, so that the caller's constant does not keep the losers' packed forms.
    const DenseTensor filter = Copy(o.dev_ctx, o.b, o.b.dtype(), DDim::Axes(4));
    if (IsKept(o.b)) filter.storage()->Freeze();
    for (int round = 0; round < kRounds; ++round) {
      const auto start = Clock::now();
      row.run({o.dev_ctx, o.g, o.a, filter, o.epilogue});
      const auto taken = Clock::now() - start;
      if (taken < shortest) shortest = taken, fastest = row.name;
    }
  }
  return fastest;
}

// The name of the fastest forward algorithm, which is measured once for this CPU.
std::string_view Search(const Operands& o) {
  const ConvGeometry& g = o.g;
  const StateKey key(g.input, g.filter, g.groups, g.strides, g.dilations, g.pad_before, g.pad_after,
                     IsKept(o.b));
  return *o.dev_ctx.State(key, [&]() -> std::string_view {
    std::string problem = StrCat("conv2d,", NumThreads());
    for (const int64_t word : key) problem += StrCat(",", word);
    std::string winner = FindTuned(problem);
    if (winner.empty()) winner = KeepTuned(problem, std::string(Fastest(o)));
    // Another release may have named an algorithm that this one lacks.
    const std::string_view name = Choose(kForward, g, IsKept(o.b), winner).name;
    return name == winner ? name : "auto";
  });
}

// A convolution over one axis is that of an image with one row.
ConvGeometry WithHeight(ConvGeometry g) {
  for (DDim* dims : {&g.input, &g.output, &g.filter}) dims->insert(2, 1);
  for (DDim* steps : {&g.strides, &g.dilations}) steps->insert(0, 1);
  for (DDim* pads : {&g.pad_before, &g.pad_after}) pads->insert(0, 0);
  return g;
}

// At stride 1, the input's gradient is a convolution of the result's with the filter turned round,
// so it has all the forward algorithms. Nothing if there is no such convolution of ours, or if the
// filter is 1x1, where the direct gradient does better.
std::optional<ConvGeometry> Reversed(const ConvGeometry& g) {
  if (g.strides != DDim{1, 1} || (Taps(g) == 1 && FitsDirectGradient<kInputGrad>(g))) return {};
  ConvGeometry reversed = g;
  std::swap(reversed.input, reversed.output);
  if (g.groups == 1) std::swap(reversed.filter[0], reversed.filter[1]);
  for (int axis = 0; axis < 2; ++axis) {
    reversed.pad_before[axis] = g.Reach(axis) - 1 - g.pad_before[axis];
    reversed.pad_after[axis] = g.Reach(axis) - 1 - g.pad_after[axis];
  }
  return FitsDirect(reversed) ? std::optional(reversed) : std::nullopt;
}

DenseTensor TurnedRound(const DenseTensor& filter, const ConvGeometry& reversed) {
  DDim strides = filter.strides();
  const int64_t last_tap =
      (filter.dims()[2] - 1) * strides[2] + (filter.dims()[3] - 1) * strides[3];
  if (reversed.groups == 1) std::swap(strides[0], strides[1]);
  strides[2] *= -1;
  strides[3] *= -1;
  return {MetaTensor(filter.dtype(), reversed.filter), filter.storage(),
          static_cast<float*>(filter.raw_data()) + last_tap, strides};
}

}  // namespace

DenseTensor Forward(const OneDNNContext& dev_ctx, const ConvGeometry& g, const DenseTensor& input,
                    const DenseTensor& filter, const Epilogue& epilogue) {
  if (g.spatial_rank() == 1) {
    Epilogue on_row = epilogue;
    DenseTensor residual;
    if (epilogue.residual) on_row.residual = &(residual = epilogue.residual->Unsqueezed(2));
    const DenseTensor row =
        Forward(dev_ctx, WithHeight(g), input.Unsqueezed(2), filter.Unsqueezed(2), on_row);
    return row.View(g.output, {row.strides()[0], row.strides()[1], row.strides()[3]});
  }
  const Operands operands{dev_ctx, g, input, filter, epilogue};
  const Extras& extras = dev_ctx.extras();
  return Run(kForward, operands, IsKept(filter),
             AsksForSearch(extras, g) ? Search(operands) : std::string_view(NameIn(extras)));
}

DenseTensor InputGrad(const OneDNNContext& dev_ctx, const ConvGeometry& g,
                      const DenseTensor& filter, const DenseTensor& out_grad,
                      const Epilogue& epilogue) {
  if (const auto reversed = Reversed(g)) {
    return Forward(dev_ctx, *reversed, out_grad, TurnedRound(filter, *reversed), epilogue);
  }
  return Run(kInputGrad, {dev_ctx, g, filter, out_grad, epilogue}, IsKept(filter),
             NameIn(dev_ctx.extras()));
}

DenseTensor FilterGrad(const OneDNNContext& dev_ctx, const ConvGeometry& g,
                       const DenseTensor& input, const DenseTensor& out_grad) {
  // Our loops add up a few dozen pixels at least before they add to the total.
  if (onednn::FilterGradTerms(g) > 32 * onednn::kLongestSum) {
    return onednn::FilterGradInHalves(dev_ctx, g, input, out_grad, [&](const auto&... half) {
      return FilterGrad(dev_ctx, half...);
    });
  }
  const DDim order = ChannelsLastOrder(4);
  const DenseTensor x = InOrder(dev_ctx, input, order), dy = InOrder(dev_ctx, out_grad, order);
  return Run(kFilterGrad, {dev_ctx, g, x, dy, {}}, false, NameIn(dev_ctx.extras()));
}

bool OwnsForward(const Extras& extras, const ConvGeometry& g, const DenseTensor& filter) {
  if (g.spatial_rank() == 1) return OwnsForward(extras, WithHeight(g), filter);
  return AsksForSearch(extras, g) ||
         Choose(kForward, g, IsKept(filter), NameIn(extras)).name != kOneDNN;
}

bool OwnsInputGrad(const Extras& extras, const ConvGeometry& g, const DenseTensor& filter) {
  if (const auto reversed = Reversed(g)) return OwnsForward(extras, *reversed, filter);
  return Choose(kInputGrad, g, IsKept(filter), NameIn(extras)).name != kOneDNN;
}

bool OwnsFilterGrad(const Extras& extras, const ConvGeometry& g) {
  return Choose(kFilterGrad, g, false, NameIn(extras)).name != kOneDNN;
}

}  // namespace phi::simd
