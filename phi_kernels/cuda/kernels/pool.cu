// The gradient gathers from the windows that hold an element, so it needs no atomics and is the
// same on every run.
#include "device.cuh"

namespace phi::cuda {
namespace {

// As PoolGeometry::Window.
struct Span {
  int64_t begin, end, divisor;
};

__device__ __forceinline__ Span WindowAt(const PoolWindows& windows, int axis, int64_t index) {
  const PoolWindows::Axis& a = windows.axes[axis];
  const int64_t size = a.input.value();
  if (windows.adaptive) {
    const int64_t begin = a.output.Quotient(index * size);
    const int64_t end = a.output.Quotient((index + 1) * size + a.output.value() - 1);
    return {begin, end, end - begin};
  }
  const int64_t first = index * a.stride.value() - a.pad_before;
  const int64_t last = Min(first + a.kernel, size + a.pad_after);
  const int64_t begin = Min(Max(first, 0), size), end = Min(Max(last, begin), size);
  return {begin, end, windows.exclusive ? end - begin : Max(last - first, 0)};
}

struct Range {
  int64_t begin, end;
};

__device__ __forceinline__ Range WindowsHolding(const PoolWindows& windows, int axis, int64_t at) {
  const PoolWindows::Axis& a = windows.axes[axis];
  const int64_t count = a.output.value();
  if (windows.adaptive) {
    return {a.input.Quotient(at * count), a.input.Quotient((at + 1) * count + a.input.value() - 1)};
  }
  const int64_t padded = at + a.pad_before;
  return {padded < a.kernel ? 0 : a.stride.Quotient(padded - a.kernel) + 1,
          Min(a.stride.Quotient(padded) + 1, count)};
}

__device__ __forceinline__ int64_t PlaceInPlane(const PoolWindows& windows, int64_t z, int64_t y,
                                                int64_t x) {
  return (z * windows.axes[1].input.value() + y) * windows.axes[2].input.value() + x;
}

// The first largest element; NaN counts as the largest.
struct Winner {
  float value = -INFINITY;
  int64_t place = INT64_MAX;

  __device__ void Meet(float other, int64_t other_place) {
    const bool tie = other == value || (other != other && value != value);
    if (tie ? other_place < place : other > value || other != other) *this = {other, other_place};
  }
};

struct Plan {
  PoolArgs args;
  int lanes;  // Threads to a window.
};

template <typename T>
__global__ void __launch_bounds__(kThreads) Pool(const __grid_constant__ Plan plan) {
  const PoolArgs& args = plan.args;
  const PoolWindows& windows = args.windows;
  ForEachGroup(args.sweep.count, plan.lanes, [&](int64_t index, int lane, bool wanted) {
    const Position p = args.sweep.Locate(index);
    const Span d = WindowAt(windows, 0, p.at[0]), h = WindowAt(windows, 1, p.at[1]),
               w = WindowAt(windows, 2, p.at[2]);
    const bool empty = d.begin == d.end || h.begin == h.end || w.begin == w.end;
    const int64_t plane = args.x.Plane(p.sample, p.channel);
    Winner winner;
    double sum = 0;  // In float32, a large window would round its terms away.
    for (int64_t z = d.begin, y = h.begin, x = w.begin + lane; !empty; x += plan.lanes) {
      for (; x >= w.end; x -= w.end - w.begin) {
        if (++y == h.end) y = h.begin, ++z;
      }
      if (z >= d.end) break;
      const float value = Load<T>(args.x.data, plane + args.x.Pixel(z, y, x));
      if (windows.is_max) {
        winner.Meet(value, PlaceInPlane(windows, z, y, x));
      } else {
        sum += value;
      }
    }
    float result;
    if (windows.is_max) {
      for (int distance = plan.lanes / 2; distance > 0; distance /= 2) {
        const float value = __shfl_xor_sync(kWholeWarp, winner.value, distance);
        winner.Meet(value, __shfl_xor_sync(kWholeWarp, winner.place, distance));
      }
      result = empty ? args.lowest : winner.value;
    } else {
      const float total = WarpReduce(static_cast<float>(sum), plan.lanes, Sum{});
      result = empty ? 0 : total / (static_cast<float>(d.divisor) * (h.divisor * w.divisor));
    }
    if (!wanted || lane != 0) return;
    if (args.winners) {
      args.winners[index] = winner.place;
    } else {
      Store<T>(args.out.data, index, result);
    }
  });
}

template <typename T>
__global__ void __launch_bounds__(kThreads) PoolGrad(const __grid_constant__ PoolGradArgs args) {
  const PoolWindows& windows = args.windows;
  const auto* winners = static_cast<const int64_t*>(args.winners.data);
  ForEachIndex(args.sweep.count, [&](int64_t index) {
    const Position p = args.sweep.Locate(index);
    const Range d = WindowsHolding(windows, 0, p.at[0]), h = WindowsHolding(windows, 1, p.at[1]),
                w = WindowsHolding(windows, 2, p.at[2]);
    const int64_t place = PlaceInPlane(windows, p.at[0], p.at[1], p.at[2]);
    const int64_t grad_plane = args.out_grad.Plane(p.sample, p.channel);
    const int64_t winner_plane = args.winners.Plane(p.sample, p.channel);
    double sum = 0;
    for (int64_t z = d.begin; z < d.end; ++z) {
      for (int64_t y = h.begin; y < h.end; ++y) {
        const float area = windows.is_max ? 1
                                          : static_cast<float>(WindowAt(windows, 0, z).divisor) *
                                                WindowAt(windows, 1, y).divisor;
#pragma unroll 1
        for (int64_t x = w.begin; x < w.end; ++x) {
          if (windows.is_max && winners[winner_plane + args.winners.Pixel(z, y, x)] != place) {
            continue;
          }
          const float grad = Load<T>(args.out_grad.data, grad_plane + args.out_grad.Pixel(z, y, x));
          sum += windows.is_max ? grad : grad / (area * WindowAt(windows, 2, x).divisor);
        }
      }
    }
    Store<T>(args.x_grad.data, index, static_cast<float>(sum));
  });
}

// A warp shares a large window. With channels last, single threads already read neighbours.
int LanesForWindow(const PoolArgs& args) {
  int64_t volume = 1;
  for (const PoolWindows::Axis& a : args.windows.axes) {
    const int64_t size = a.input.value();
    volume *= args.windows.adaptive ? CeilDiv(size, a.output.value()) : Min(a.kernel, size);
  }
  return volume >= (args.sweep.channels_last ? kThreads : kWarp) ? kWarp : 1;
}

}  // namespace

cudaError_t LaunchPool(Queue queue, const PoolArgs& args) {
  const Plan plan{args, LanesForWindow(args)};
  return VisitFloat(args.out.type, [&](auto value) {
    return LaunchEach(Pool<decltype(value)>, queue, args.sweep.count * plan.lanes, plan);
  });
}

cudaError_t LaunchPoolGrad(Queue queue, const PoolGradArgs& args) {
  return VisitFloat(args.x_grad.type, [&](auto value) {
    return LaunchEach(PoolGrad<decltype(value)>, queue, args.sweep.count, args);
  });
}

}  // namespace phi::cuda
