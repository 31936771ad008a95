// The pooling kernel named "simd". A window is the product of a span of rows and one of columns, so
// padding, ceil_mode and adaptive windows all reduce to two lists of spans. Vectors run along what
// is innermost in memory, so that the input is seldom copied: along the channels of a pixel, or
// along the rows of a plane, which is then reduced down its columns first and along its rows
// second.
#include "impl/kernels/pool_kernels.h"

#include "impl/host/simd.h"
#include "onednn/tuned/priority.h"
#include "phi/onednn/onednn_context.h"
#include "simd/pool_loops.h"

namespace phi::simd {
namespace {

// The windows of the result's rows, and then those of its columns.
class Spans {
 public:
  explicit Spans(const PoolGeometry& g) {
    const size_t count = g.output[2] + g.output[3];
    if (count > std::size(few_)) many_.resize(count);
    Span* next = many_.empty() ? few_ : many_.data();
    for (int axis = 0; axis < 2; ++axis) {
      for (int64_t index = 0; index < g.output[axis + 2]; ++index) {
        const PoolGeometry::Window window = g.WindowAt(axis, index);
        *next++ = {window.begin, window.end, static_cast<float>(window.divisor)};
      }
    }
  }

  const Span* data() const { return many_.empty() ? few_ : many_.data(); }

 private:
  Span few_[256];
  std::vector<Span> many_;
};

enum class Method { kPixels, kPlanes, kWholePlanes };

Method MethodFor(const PoolGeometry& g, const Span* spans, const DenseTensor& x) {
  const int64_t height = g.input[2], width = g.input[3];
  if (g.input[1] >= BestLoops().pool->lanes && !x.is_contiguous()) return Method::kPixels;
  if (g.output[2] == 1 && g.output[3] == 1 && height * width >= kNarrowestPlane &&
      spans[0].end - spans[0].begin == height && spans[1].end - spans[1].begin == width) {
    return Method::kWholePlanes;
  }
  const bool fits = !g.adaptive && width >= kNarrowestPlane &&
                    g.pad_before[1] + width + g.PastInput(1) <= kWidestPlane;
  return fits ? Method::kPlanes : Method::kPixels;
}

void PoolPixels(const Pooling& p, int64_t rows, int64_t row_cost) {
  // Threads share the channels if there are too few rows, as in global pooling.
  constexpr int64_t kGroup = 64;
  const int64_t groups = std::max<int64_t>(p.channels / kGroup, 1);
  const int64_t parts = rows < 4 * NumThreads() ? std::min<int64_t>(groups, NumThreads()) : 1;
  const auto start = [&](int64_t part) {
    return part == parts ? p.channels : groups * part / parts * kGroup;
  };
  const auto some = [&](int64_t begin, int64_t end) {
    for (int64_t part = begin / rows; part * rows < end; ++part) {
      const Range range = {std::max<int64_t>(begin - part * rows, 0),
                           std::min(end - part * rows, rows)};
      BestLoops().pool->pixels(p, range, {start(part), start(part + 1)});
    }
  };
  ParallelFor(parts * rows, row_cost / parts, std::cref(some));
}

DenseTensor Forward(const OneDNNContext& dev_ctx, const PoolGeometry& g, const DenseTensor& x) {
  const Spans spans(g);
  const Method method = MethodFor(g, spans.data(), x);
  const DDim order = method == Method::kPixels ? ChannelsLastOrder(4) : DDim::Axes(4);
  const DenseTensor image = InOrder(dev_ctx, x, order);
  DenseTensor result = dev_ctx.Empty({x.dtype(), g.output}, order);
  const Pooling p = {
      .image = image.data<float>(),
      .result = result.data<float>(),
      .is_max = g.is_max,
      .height = g.input[2],
      .width = g.input[3],
      .channels = g.input[1],
      .result_height = g.output[2],
      .result_width = g.output[3],
      .rows = spans.data(),
      .columns = spans.data() + g.output[2],
      .window_width = g.adaptive ? 0 : g.kernel[1],
      .stride_x = g.adaptive ? 0 : g.strides[1],
      .pad_left = g.adaptive ? 0 : g.pad_before[1],
  };
  const int64_t rows = g.output[0] * g.output[2] * (method == Method::kPixels ? 1 : p.channels);
  const int64_t row_cost = (x.numel() + 4 * result.numel()) / rows / 2;
  if (method == Method::kPixels) {
    PoolPixels(p, rows, row_cost);
  } else {
    const PoolLoops& loops = *BestLoops().pool;
    const auto run = method == Method::kPlanes ? loops.planes : loops.whole_planes;
    ParallelFor(rows, row_cost, [&p, run](int64_t begin, int64_t end) { run(p, {begin, end}); });
  }
  return result;
}

std::string WhyNot(const Call& call) {
  if (BestIsa() == Isa::kBaseline) return kNeedsAvx2;
  if (!call.HasWork()) return "";
  const bool has_empty = PoolGeometryOf(ops::pool2d::Unbox(call)).HasEmptyWindow();
  return has_empty ? "a window holds nothing but padding" : "";
}

}  // namespace
}  // namespace phi::simd

PHI_REGISTER(module) {
  using namespace phi;
  RegisterFamily<PoolFamily<OneDNNContext, simd::Forward>, float>(
      module, DataLayout::ONEDNN, [](Kernel* kernel) { simd::Prefer(kernel, simd::WhyNot); },
      ops::pool2d{});
}
