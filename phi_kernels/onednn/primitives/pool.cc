#include <atomic>
#include <bit>
#include <cmath>
#include <limits>
#include <numeric>

#include "impl/host/simd.h"
#include "impl/kernels/pool_kernels.h"
#include "onednn/backend.h"
#include "phi/core/strided.h"

namespace phi {
namespace {

constexpr float kInfinity = std::numeric_limits<float>::infinity();

// A maximum starts at the lowest float in oneDNN, so it never picks that, -inf or NaN. Whether a
// tensor without gaps has any.
bool HasInvisibleToMax(const DenseTensor& x) {
  std::atomic<bool> found = false;
  const float* values = x.data<float>();
  const auto any_not_above = simd::BestLoops().reduction->any_not_above;
  ParallelFor(x.numel(), 1, [&](int64_t begin, int64_t end) {
    if (any_not_above(values + begin, end - begin, std::numeric_limits<float>::lowest()))
      found = true;
  });
  return found;
}

// oneDNN adds terms one after another in float32, so it gets no longer sums than these.
constexpr double kLongestAverage = 32, kLongestGradient = 256;

// How many elements a window holds at most, or for the gradient, how many windows hold an element.
double MaxTerms(const PoolGeometry& g, bool gradient) {
  double terms = 1;
  for (int axis = 0; axis < g.spatial_rank(); ++axis) {
    terms *= gradient ? std::min((g.kernel[axis] - 1) / g.strides[axis] + 1, g.output[axis + 2])
                      : std::min(g.kernel[axis], g.input[axis + 2]);
  }
  return terms;
}

struct Descriptors {
  explicit Descriptors(const PoolGeometry& g)
      : algorithm(g.is_max      ? dnnl::algorithm::pooling_max
                  : g.exclusive ? dnnl::algorithm::pooling_avg_exclude_padding
                                : dnnl::algorithm::pooling_avg_include_padding),
        input(onednn::Describe({DataType::FLOAT32, g.input}, ChannelsLastOrder(g.input.size()))),
        output(onednn::Describe({DataType::FLOAT32, g.output}, ChannelsLastOrder(g.input.size()))),
        strides(onednn::Dims(g.strides)),
        kernel(onednn::Dims(g.kernel)),
        gaps(g.spatial_rank(), 0),
        before(onednn::Dims(g.pad_before)) {
    // As much padding as the last window covers; that is how oneDNN expresses ceil_mode.
    for (int axis = 0; axis < g.spatial_rank(); ++axis) after.push_back(g.PastInput(axis));
  }

  dnnl::pooling_forward::primitive_desc Forward(const OneDNNContext& dev_ctx,
                                                dnnl::prop_kind purpose,
                                                const dnnl::primitive_attr& attr) const {
    return {dev_ctx.GetEngine(),
            purpose,
            algorithm,
            input,
            output,
            strides,
            kernel,
            gaps,
            before,
            after,
            attr};
  }

  dnnl::pooling_backward::primitive_desc Backward(const OneDNNContext& dev_ctx,
                                                  const dnnl::primitive_attr& attr) const {
    return {dev_ctx.GetEngine(),
            algorithm,
            input,
            output,
            strides,
            kernel,
            gaps,
            before,
            after,
            Forward(dev_ctx, dnnl::prop_kind::forward_training, attr),
            attr};
  }

  dnnl::algorithm algorithm;
  dnnl::memory::desc input, output;
  dnnl::memory::dims strides, kernel, gaps, before, after;
};

std::shared_ptr<const onednn::Primitive> GetPrimitive(const OneDNNContext& dev_ctx,
                                                      const PoolGeometry& g,
                                                      dnnl::prop_kind purpose) {
  const StateKey key(purpose, g.input, g.output, g.kernel, g.strides, g.pad_before, g.is_max,
                     g.exclusive);
  return dev_ctx.State(key, [&] {
    return onednn::Primitive([&](auto& attr) -> dnnl::primitive_desc_base {
      if (purpose == dnnl::prop_kind::backward) return Descriptors(g).Backward(dev_ctx, attr);
      return Descriptors(g).Forward(dev_ctx, purpose, attr);
    });
  });
}

bool DividesByOverhang(const PoolGeometry& g) {
  if (g.is_max || g.exclusive) return false;
  return std::ranges::any_of(DDim::Axes(g.spatial_rank()),
                             [&](int axis) { return g.Overhang(axis) > 0; });
}

// oneDNN's divisor counts ceil_mode's overhang as padding. This scales the last windows back.
void DiscountOverhang(const PoolGeometry& g, DenseTensor& windows) {
  for (int axis = 0; axis < g.spatial_rank(); ++axis) {
    if (g.Overhang(axis) == 0) continue;
    const float factor = static_cast<float>(g.kernel[axis]) / (g.kernel[axis] - g.Overhang(axis));
    DDim slab = g.output;
    slab[axis + 2] = 1;
    float* last = windows.data<float>() + (g.output[axis + 2] - 1) * windows.strides()[axis + 2];
    ForEachOffset<1>(slab, {windows.strides()}, [&](auto at) { last[at[0]] *= factor; });
  }
}

// Each element's place in sorted order, NaN last, as a positive float that compares alike.
DenseTensor Ranks(const OneDNNContext& dev_ctx, const DenseTensor& x) {
  const float* values = x.data<float>();
  const auto less = [&](int a, int b) {
    return !std::isnan(values[a]) && !(values[a] >= values[b]);
  };
  std::vector<int> sorted(x.numel());
  std::iota(sorted.begin(), sorted.end(), 0);
  std::ranges::sort(sorted, less);
  DenseTensor ranks = dev_ctx.Empty(x, x.AxisOrder());
  auto bits = std::bit_cast<uint32_t>(std::numeric_limits<float>::min());
  for (size_t i = 0; i < sorted.size(); ++i) {
    if (i > 0 && less(sorted[i - 1], sorted[i])) ++bits;
    ranks.data<float>()[sorted[i]] = std::bit_cast<float>(bits);
  }
  return ranks;
}

// Pools a map of what kind each element is, to learn which windows hold NaN or only -inf.
void MendMax(const OneDNNContext& dev_ctx, const onednn::Primitive& pool, const DenseTensor& x,
             DenseTensor& result) {
  constexpr float kMinusInfinity = 0, kNumber = 1, kNaN = 2;
  DenseTensor kinds = dev_ctx.Empty(x, x.AxisOrder());
  std::transform(x.data<float>(), x.data<float>() + x.numel(), kinds.data<float>(),
                 [](float value) {
                   return std::isnan(value) ? kNaN : value == -kInfinity ? kMinusInfinity : kNumber;
                 });
  const DenseTensor pooled = dev_ctx.Empty(result, result.AxisOrder());
  pool.Run(dev_ctx, {{DNNL_ARG_SRC, &kinds}, {DNNL_ARG_DST, &pooled}});
  for (int64_t i = 0; i < result.numel(); ++i) {
    const float kind = pooled.data<float>()[i];
    if (kind != kNumber) result.data<float>()[i] = kind == kNaN ? NAN : -kInfinity;
  }
}

template <typename Op>
std::string WhyNotPool(const Call& call) {
  if (!call.HasWork()) return "";
  const PoolGeometry g = PoolGeometryOf(Op::Unbox(call));
  if (g.adaptive) return "oneDNN has no adaptive windows of unequal sizes";
  if (g.HasEmptyWindow()) return "a window holds nothing but padding";
  if (call.op.is_gradient && MaxTerms(g, true) > kLongestGradient) {
    return "too many windows overlap for oneDNN's float32 sums";
  }
  const bool fits = onednn::FitsWindowKernels({g.input, g.output}, {g.kernel, g.strides});
  return fits ? "" : onednn::kTooLargeForWindowKernels;
}

}  // namespace

template <>
DenseTensor PoolForward(const OneDNNContext& dev_ctx, const PoolGeometry& g, const DenseTensor& x) {
  const DDim order = ChannelsLastOrder(x.rank());
  const DenseTensor image = InOrder(dev_ctx, x, order);
  if (!g.is_max && MaxTerms(g, /*gradient=*/false) > kLongestAverage) {
    return PoolByPixels(dev_ctx, g, image);
  }
  const auto pool = GetPrimitive(dev_ctx, g, dnnl::prop_kind::forward_inference);
  DenseTensor result = dev_ctx.Empty({x.dtype(), g.output}, order);
  pool->Run(dev_ctx, {{DNNL_ARG_SRC, &image}, {DNNL_ARG_DST, &result}});
  if (g.is_max && HasInvisibleToMax(image)) MendMax(dev_ctx, *pool, image, result);
  if (DividesByOverhang(g)) DiscountOverhang(g, result);
  return result;
}

template <>
DenseTensor PoolBackward(const OneDNNContext& dev_ctx, const PoolGeometry& g, const DenseTensor& x,
                         const DenseTensor& out_grad) {
  const auto backward = GetPrimitive(dev_ctx, g, dnnl::prop_kind::backward);
  const DDim order = ChannelsLastOrder(x.rank());
  DenseTensor dy = DividesByOverhang(g) ? Copy(dev_ctx, out_grad, x.dtype(), order)
                                        : InOrder(dev_ctx, out_grad, order);
  if (DividesByOverhang(g)) DiscountOverhang(g, dy);

  // oneDNN wants the positions of the maxima, which only its own forward pass can record.
  DenseTensor positions;
  if (g.is_max) {
    const auto forward = GetPrimitive(dev_ctx, g, dnnl::prop_kind::forward_training);
    DenseTensor image = InOrder(dev_ctx, x, order);
    if (HasInvisibleToMax(image)) image = Ranks(dev_ctx, image);
    const auto bytes = static_cast<int64_t>(forward->desc().workspace_desc().get_size());
    positions = dev_ctx.Empty({DataType::UINT8, {bytes}});
    const DenseTensor maxima = dev_ctx.Empty(dy, order);
    forward->Run(
        dev_ctx,
        {{DNNL_ARG_SRC, &image}, {DNNL_ARG_DST, &maxima}, {DNNL_ARG_WORKSPACE, &positions}});
  }
  const DenseTensor dx = dev_ctx.Empty(x, order);
  backward->Run(dev_ctx, {{DNNL_ARG_DIFF_DST, &dy},
                          {DNNL_ARG_WORKSPACE, g.is_max ? &positions : nullptr},
                          {DNNL_ARG_DIFF_SRC, &dx}});
  return dx;
}

}  // namespace phi

PHI_REGISTER(module) {
  using namespace phi;
  RegisterPoolKernels<OneDNNContext, float>(
      module, DataLayout::ONEDNN,
      []<typename Op>(Op, Kernel* kernel) { kernel->SetWhyNot(WhyNotPool<Op>); });
  RegisterQuantizedPoolKernels<OneDNNContext>(module, DataLayout::ONEDNN);
}
