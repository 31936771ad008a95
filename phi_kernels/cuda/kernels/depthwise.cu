// With one input channel to a group, a matrix tile would be nearly empty, so these loop directly.
#include "fusion.cuh"

namespace phi::cuda {
namespace {

constexpr int kPixelsWorthAThread = 16;
constexpr int kMostSplits = 1024;

// Where a tap of an output's window meets the input; negative if it lies on padding.
__device__ __forceinline__ int64_t InputUnder(const DepthwiseArgs& args, int axis, int64_t output,
                                              int64_t tap) {
  const int64_t at =
      output * args.stride[axis].value() - args.pad[axis] + tap * args.dilation[axis];
  return at < args.input.size[axis] ? at : -1;
}

// The output whose window has this tap on this input; negative if there is none.
__device__ __forceinline__ int64_t OutputOver(const DepthwiseArgs& args, int axis, int64_t input,
                                              int64_t tap) {
  int64_t at = input + args.pad[axis] - tap * args.dilation[axis];
  if (at < 0 || args.stride[axis].TakeDigit(at) != 0) return -1;
  return at < args.output.size[axis] ? at : -1;
}

// Sums the products of one filter with one plane of `image`, where `find(axis, tap)` says.
template <typename T, typename Find>
__device__ __forceinline__ float SumTaps(const Image& filter, int64_t channel, const Image& image,
                                         int64_t plane, Find find) {
  float sum = 0;
  for (int64_t i = 0; i < filter.size[0]; ++i) {
    const int64_t z = find(0, i);
    for (int64_t j = 0; z >= 0 && j < filter.size[1]; ++j) {
      const int64_t y = find(1, j);
#pragma unroll 1
      for (int64_t k = 0; y >= 0 && k < filter.size[2]; ++k) {
        const int64_t x = find(2, k);
        if (x < 0) continue;
        sum += Load<T>(image.data, plane + image.Pixel(z, y, x)) *
               Load<T>(filter.data, filter.Plane(channel, 0) + filter.Pixel(i, j, k));
      }
    }
  }
  return sum;
}

template <typename T>
__global__ void Depthwise(const __grid_constant__ DepthwiseArgs args) {
  ForEachIndex(args.sweep.count, [&](int64_t index) {
    const Position p = args.sweep.Locate(index);
    const float sum =
        SumTaps<T>(args.filter, p.channel, args.input,
                   args.input.Plane(p.sample, args.multiplier.Quotient(p.channel)),
                   [&](int axis, int64_t tap) { return InputUnder(args, axis, p.at[axis], tap); });
    Store({args.output.data, args.result_type}, index, Fuse(args.fusion, sum, p.channel, index));
  });
}

template <typename T>
__global__ void DepthwiseInputGrad(const __grid_constant__ DepthwiseArgs args) {
  const int64_t multiplier = args.multiplier.value();
  ForEachIndex(args.sweep.count, [&](int64_t index) {
    const Position p = args.sweep.Locate(index);
    float sum = 0;
    for (int64_t c = p.channel * multiplier; c < (p.channel + 1) * multiplier; ++c) {
      sum += SumTaps<T>(
          args.filter, c, args.output, args.output.Plane(p.sample, c),
          [&](int axis, int64_t tap) { return OutputOver(args, axis, p.at[axis], tap); });
    }
    Store({args.input.data, args.result_type}, index, Fuse(args.fusion, sum, p.channel, index));
  });
}

struct FilterPlan {
  DepthwiseArgs args;
  // Neighbouring threads take neighbouring channels or pixels, whichever are so in memory.
  int lanes;
  int64_t pixels, weights;
  Divisor window[kSpatial];
};

FilterPlan PlanFilterGrad(const DepthwiseArgs& args) {
  const int64_t channels = args.sweep.channels.value();
  FilterPlan plan{
      args, args.sweep.channels_last ? 1 : kWarp, args.sweep.count / channels, channels, {}};
  for (int axis = 0; axis < kSpatial; ++axis) {
    plan.window[axis] = Divisor(args.filter.size[axis]);
    plan.weights *= args.filter.size[axis];
  }
  return plan;
}

template <typename T>
__global__ void DepthwiseFilterGrad(const __grid_constant__ FilterPlan plan) {
  const DepthwiseArgs& args = plan.args;
  const int64_t lanes = plan.lanes;
  ForEachGroup(plan.weights, plan.lanes, [&](int64_t weight, int lane, bool wanted) {
    const int64_t channel = args.sweep.channels.TakeDigit(weight);
    const int64_t source = args.multiplier.Quotient(channel);
    const int64_t k = plan.window[2].TakeDigit(weight), j = plan.window[1].TakeDigit(weight);
    const int64_t i = weight;
    float sum = 0;
    for (int64_t pixel = blockIdx.y * lanes + lane; pixel < plan.pixels;
         pixel += gridDim.y * lanes) {
      int64_t sample = pixel, at[kSpatial];
      for (int axis = kSpatial - 1; axis >= 0; --axis) {
        at[axis] = args.sweep.size[axis].TakeDigit(sample);
      }
      const int64_t z = InputUnder(args, 0, at[0], i), y = InputUnder(args, 1, at[1], j),
                    x = InputUnder(args, 2, at[2], k);
      if (z < 0 || y < 0 || x < 0) continue;
      const Image &in = args.input, &out = args.output;
      sum += Load<T>(in.data, in.Plane(sample, source) + in.Pixel(z, y, x)) *
             Load<T>(out.data, out.Plane(sample, channel) + out.Pixel(at[0], at[1], at[2]));
    }
    sum = WarpReduce(sum, plan.lanes, Sum{});
    if (!wanted || lane != 0) return;
    const int64_t at = args.filter.Plane(channel, 0) + args.filter.Pixel(i, j, k);
    Store<float>(args.filter.data, blockIdx.y * plan.weights + at, sum);
  });
}

}  // namespace

cudaError_t LaunchDepthwise(Queue queue, const DepthwiseArgs& args) {
  return VisitFloat(args.type, [&](auto value) {
    return LaunchEach(Depthwise<decltype(value)>, queue, args.sweep.count, args);
  });
}

cudaError_t LaunchDepthwiseInputGrad(Queue queue, const DepthwiseArgs& args) {
  return VisitFloat(args.type, [&](auto value) {
    return LaunchEach(DepthwiseInputGrad<decltype(value)>, queue, args.sweep.count, args);
  });
}

int DepthwiseFilterSplits(Queue queue, const DepthwiseArgs& args) {
  const FilterPlan plan = PlanFilterGrad(args);
  const int64_t room = queue.max_blocks / CeilDiv(plan.weights * plan.lanes, kThreads);
  const int64_t worthwhile = plan.pixels / (plan.lanes * kPixelsWorthAThread);
  return static_cast<int>(Max(Min(Min(room, worthwhile), kMostSplits), 1));
}

cudaError_t LaunchDepthwiseFilterGrad(Queue queue, const DepthwiseArgs& args) {
  const FilterPlan plan = PlanFilterGrad(args);
  return VisitFloat(args.type, [&](auto value) {
    return Launch(DepthwiseFilterGrad<decltype(value)>, queue,
                  CeilDiv(plan.weights * plan.lanes, kThreads), kThreads, plan, args.splits);
  });
}

}  // namespace phi::cuda
