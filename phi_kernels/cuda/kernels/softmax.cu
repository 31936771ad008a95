// A short row gets a warp or part of one, and a longer row a block; both keep it in registers and
// read it once. A row too long for that is read twice, with the online form of the sum.
#include "device.cuh"

namespace phi::cuda {
namespace {

constexpr int kItemsInRegisters = 16;
constexpr int kMostThreads = 512;

struct Plan {
  SoftmaxArgs args;
  int lanes;  // Threads to a row: a power of two up to a warp, or else the block.
};

// It starts at a finite number, so -inf less the maximum is never NaN. A NaN, a +inf or a row of
// -inf still makes every result NaN, through the sum.
struct Largest {
  static constexpr float kIdentity = -FLT_MAX;
  __device__ float operator()(float a, float b) const { return fmaxf(a, b); }
};

template <typename Combine>
__device__ __forceinline__ float RowReduce(float value, int lanes, Combine combine) {
  if (lanes <= kWarp) return WarpReduce(value, lanes, combine);
  __shared__ float of_warp[kMostThreads / kWarp];
  const int lane = threadIdx.x % kWarp;
  value = WarpReduce(value, kWarp, combine);
  if (lane == 0) of_warp[threadIdx.x / kWarp] = value;
  __syncthreads();
  value = lane < lanes / kWarp ? of_warp[lane] : Combine::kIdentity;
  __syncthreads();
  return WarpReduce(value, kWarp, combine);
}

// Calls `body(slot, column)` for each pack of a row that this thread keeps in registers.
template <int kWidth, typename Body>
__device__ __forceinline__ void ForEachKept(const Plan& plan, int lane, Body body) {
#pragma unroll
  for (int slot = 0; slot < kItemsInRegisters / kWidth; ++slot) {
    const int column = (slot * plan.lanes + lane) * kWidth;
    if (column < static_cast<int>(plan.args.length)) body(slot, column);
  }
}

template <int kWidth, typename Body>
__device__ __forceinline__ void ForEachStreamed(const Plan& plan, int lane, Body body) {
#pragma unroll 4
  for (int64_t column = lane * kWidth; column < plan.args.length; column += plan.lanes * kWidth) {
    body(column);
  }
}

template <typename T, int kWidth>
__global__ void __launch_bounds__(kMostThreads) SoftmaxKept(const __grid_constant__ Plan plan) {
  const SoftmaxArgs& args = plan.args;
  ForEachGroup(args.rows, plan.lanes, [&](int64_t row, int lane, bool wanted) {
    const int64_t start = row * args.length;
    float values[kItemsInRegisters / kWidth][kWidth];
    float largest = Largest::kIdentity, sum = 0;
    ForEachKept<kWidth>(plan, lane, [&](int slot, int column) {
      const auto x = Pack<T, kWidth>::At(args.x, start + column);
      for (int i = 0; i < kWidth; ++i) largest = fmaxf(largest, values[slot][i] = x[i]);
    });
    largest = RowReduce(largest, plan.lanes, Largest{});
    ForEachKept<kWidth>(plan, lane, [&](int slot, int) {
      for (int i = 0; i < kWidth; ++i) {
        const float shifted = values[slot][i] - largest, power = expf(shifted);
        sum += power;
        values[slot][i] = args.logarithm ? shifted : power;
      }
    });
    sum = RowReduce(sum, plan.lanes, Sum{});
    const float factor = args.logarithm ? 1 : 1 / sum, shift = args.logarithm ? -logf(sum) : 0;
    ForEachKept<kWidth>(plan, lane, [&](int slot, int column) {
      Pack<T, kWidth> out;
      for (int i = 0; i < kWidth; ++i) out.Set(i, values[slot][i] * factor + shift);
      if (wanted) out.StoreAt(args.out.data, start + column);
    });
  });
}

template <typename T, int kWidth>
__global__ void __launch_bounds__(kMostThreads) SoftmaxOnline(const __grid_constant__ Plan plan) {
  const SoftmaxArgs& args = plan.args;
  ForEachGroup(args.rows, plan.lanes, [&](int64_t row, int lane, bool) {
    const int64_t start = row * args.length;
    float own_largest = Largest::kIdentity;
    double own_sum = 0;  // In float32, a long row would round its terms away.
    ForEachStreamed<kWidth>(plan, lane, [&](int64_t column) {
      const auto x = Pack<T, kWidth>::At(args.x, start + column);
      const float before = own_largest;
      for (int i = 0; i < kWidth; ++i) own_largest = fmaxf(own_largest, x[i]);
      float terms = 0;
      for (int i = 0; i < kWidth; ++i) terms += expf(x[i] - own_largest);
      if (own_largest != before) own_sum *= expf(before - own_largest);
      own_sum += terms;
    });
    const float largest = RowReduce(own_largest, plan.lanes, Largest{});
    const float sum =
        RowReduce(static_cast<float>(own_sum) * expf(own_largest - largest), plan.lanes, Sum{});
    const float inverse = 1 / sum, log_sum = logf(sum);
    ForEachStreamed<kWidth>(plan, lane, [&](int64_t column) {
      auto x = Pack<T, kWidth>::At(args.x, start + column);
      for (int i = 0; i < kWidth; ++i) {
        x.Set(i, args.logarithm ? x[i] - largest - log_sum : expf(x[i] - largest) * inverse);
      }
      x.StoreAt(args.out.data, start + column);
    });
  });
}

// A pack of the forward result, and of its gradient.
template <typename T, int kWidth>
struct GradientTerms {
  Pack<T, kWidth> y, dy;

  __device__ static GradientTerms At(const SoftmaxArgs& args, int64_t at) {
    return {Pack<T, kWidth>::At(args.x, at), Pack<T, kWidth>::At(args.out_grad, at)};
  }
  __device__ float Total(bool logarithm) const {
    float total = 0;
    for (int i = 0; i < kWidth; ++i) total += logarithm ? dy[i] : y[i] * dy[i];
    return total;
  }
  __device__ void StoreGradient(const SoftmaxArgs& args, int64_t at, float total) const {
    Pack<T, kWidth> dx;
    for (int i = 0; i < kWidth; ++i) {
      dx.Set(i, args.logarithm ? dy[i] - expf(y[i]) * total : y[i] * (dy[i] - total));
    }
    dx.StoreAt(args.out.data, at);
  }
};

template <typename T, int kWidth>
__global__ void __launch_bounds__(kMostThreads) SoftmaxGradKept(const __grid_constant__ Plan plan) {
  const SoftmaxArgs& args = plan.args;
  ForEachGroup(args.rows, plan.lanes, [&](int64_t row, int lane, bool wanted) {
    const int64_t start = row * args.length;
    GradientTerms<T, kWidth> terms[kItemsInRegisters / kWidth];
    float total = 0;
    ForEachKept<kWidth>(plan, lane, [&](int slot, int column) {
      terms[slot] = GradientTerms<T, kWidth>::At(args, start + column);
      total += terms[slot].Total(args.logarithm);
    });
    total = RowReduce(total, plan.lanes, Sum{});
    ForEachKept<kWidth>(plan, lane, [&](int slot, int column) {
      if (wanted) terms[slot].StoreGradient(args, start + column, total);
    });
  });
}

template <typename T, int kWidth>
__global__ void __launch_bounds__(kMostThreads)
    SoftmaxGradStreamed(const __grid_constant__ Plan plan) {
  const SoftmaxArgs& args = plan.args;
  ForEachGroup(args.rows, plan.lanes, [&](int64_t row, int lane, bool) {
    const int64_t start = row * args.length;
    double own_total = 0;
    ForEachStreamed<kWidth>(plan, lane, [&](int64_t column) {
      own_total += GradientTerms<T, kWidth>::At(args, start + column).Total(args.logarithm);
    });
    const float total = RowReduce(static_cast<float>(own_total), plan.lanes, Sum{});
    ForEachStreamed<kWidth>(plan, lane, [&](int64_t column) {
      GradientTerms<T, kWidth>::At(args, start + column).StoreGradient(args, start + column, total);
    });
  });
}

template <typename T, int kWidth>
cudaError_t LaunchRows(Queue queue, const SoftmaxArgs& args) {
  const int64_t warps = CeilDiv(args.length, kItemsInRegisters * kWarp);
  if (warps * kWarp > kMostThreads) {
    return Launch(args.out_grad ? SoftmaxGradStreamed<T, kWidth> : SoftmaxOnline<T, kWidth>, queue,
                  args.rows, kMostThreads, Plan{args, kMostThreads});
  }
  const int lanes = warps > 1 ? warps * kWarp : LanesFor(args.length / kWidth, kWarp);
  const int threads = warps > 1 ? lanes : kThreads / 2;
  return Launch(args.out_grad ? SoftmaxGradKept<T, kWidth> : SoftmaxKept<T, kWidth>, queue,
                CeilDiv(args.rows, threads / lanes), threads, Plan{args, lanes});
}

}  // namespace

cudaError_t LaunchSoftmax(Queue queue, const SoftmaxArgs& args) {
  return VisitFloat(args.out.type, [&](auto value) {
    using T = decltype(value);
    if (args.length % kVectorWidth<T> == 0 && AreAligned(args.x, args.out_grad, args.out.data)) {
      return LaunchRows<T, kVectorWidth<T>>(queue, args);
    }
    return LaunchRows<T, 1>(queue, args);
  });
}

}  // namespace phi::cuda
