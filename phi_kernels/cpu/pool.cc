#include <cmath>
#include <limits>

#include "impl/kernels/pool_kernels.h"
#include "phi/core/strided.h"
#include "wide.h"

namespace phi {
namespace {

// The real elements of one window, in a row-major [N, C, spatial...] tensor.
struct Window {
  int64_t first = 0;
  DDim extent, strides;
  double divisor = 1;

  bool empty() const { return product(extent) == 0; }

  template <typename Visitor>
  void ForEach(Visitor&& visit) const {
    ForEachOffset<1>(extent, {strides}, [&](auto at) { visit(first + at[0]); });
  }

  // The first largest element; NaN counts as the largest.
  int64_t ArgMax(const double* x) const {
    int64_t best = first;
    ForEach([&](int64_t at) {
      if (!std::isnan(x[best]) && !(x[at] <= x[best])) best = at;
    });
    return best;
  }
};

// Calls `visit(window, output offset)` for each window. One thread does a whole channel.
template <typename Visitor>
void ForEachWindow(const PoolGeometry& g, Visitor&& visit) {
  const int rank = g.spatial_rank();
  const DDim sizes = g.input.Slice(2, rank + 2), counts = g.output.Slice(2, rank + 2);
  const DDim strides = RowMajorStrides(sizes);
  const int64_t windows = product(counts);
  ParallelFor(g.input[0] * g.input[1], windows * 10, [&](int64_t begin, int64_t end) {
    for (int64_t out = begin * windows; out < end * windows; ++out) {
      Window window{out / windows * product(sizes), counts, strides};
      int64_t rest = out;
      for (int axis = rank - 1; axis >= 0; rest /= counts[axis--]) {
        const PoolGeometry::Window span = g.WindowAt(axis, rest % counts[axis]);
        window.first += span.begin * strides[axis];
        window.extent[axis] = span.end - span.begin;
        window.divisor *= span.divisor;
      }
      visit(window, out);
    }
  });
}

}  // namespace

template <>
DenseTensor PoolForward(const CPUContext& dev_ctx, const PoolGeometry& g, const DenseTensor& x) {
  const double lowest = x.dtype() == DataType::FLOAT32 ? std::numeric_limits<float>::lowest()
                                                       : std::numeric_limits<double>::lowest();
  const DenseTensor wide = Widen(dev_ctx, x);
  DenseTensor result = WideZeros(dev_ctx, g.output);
  const double* in = wide.data<double>();
  double* out = result.data<double>();
  ForEachWindow(g, [&](const Window& window, int64_t at) {
    if (g.is_max) {
      out[at] = window.empty() ? lowest : in[window.ArgMax(in)];
    } else if (!window.empty()) {
      window.ForEach([&](int64_t source) { out[at] += in[source]; });
      out[at] /= window.divisor;
    }
  });
  return Narrow(dev_ctx, result, x.dtype(), g.format.CallOrder(x.rank()));
}

template <>
DenseTensor PoolBackward(const CPUContext& dev_ctx, const PoolGeometry& g, const DenseTensor& x,
                         const DenseTensor& out_grad) {
  const DenseTensor wide = Widen(dev_ctx, x), grad = Widen(dev_ctx, out_grad);
  DenseTensor result = WideZeros(dev_ctx, g.input);
  const double *in = wide.data<double>(), *dy = grad.data<double>();
  double* dx = result.data<double>();
  ForEachWindow(g, [&](const Window& window, int64_t at) {
    if (!g.is_max) {
      window.ForEach([&](int64_t source) { dx[source] += dy[at] / window.divisor; });
    } else if (!window.empty()) {
      dx[window.ArgMax(in)] += dy[at];
    }
  });
  return Narrow(dev_ctx, result, x.dtype(), g.format.CallOrder(x.rank()));
}

}  // namespace phi

PHI_REGISTER(module) {
  using namespace phi;
  RegisterPoolKernels<CPUContext, float, double>(module, DataLayout::STRIDED, KeepDefaults);
  RegisterQuantizedPoolKernels<CPUContext>(module, DataLayout::STRIDED);
}
