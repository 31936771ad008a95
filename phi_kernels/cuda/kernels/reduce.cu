#include "device.cuh"

namespace phi::cuda {
namespace {

constexpr int kTermsWorthAThread = 16;
constexpr int kMostSplits = 256;

// A block makes `width` sums at a time, each with `lanes` threads.
struct Plan {
  ReduceArgs args;
  int width, lanes;
  // Whether neighbouring threads work on different sums, because those are neighbours in memory.
  bool across;
};

Plan PlanReduce(const ReduceArgs& args) {
  if (args.kept.count > 1 && args.kept.stride[0][0] == 1) {
    const int lanes = LanesFor(args.summed.count, kThreads / LanesFor(args.kept.count, kWarp));
    return {args, kThreads / lanes, lanes, true};
  }
  const int lanes = LanesFor(args.summed.count, kThreads);
  return {args, kThreads / lanes, lanes, false};
}

struct Sums {
  double first, second;
};

template <typename T>
__device__ double LoadWide(const void* data, int64_t index) {
  if constexpr (sizeof(T) == sizeof(double)) {
    return static_cast<const double*>(data)[index];
  } else {
    return Load<T>(data, index);
  }
}

template <typename T>
__device__ Sums SumTerms(const ReduceArgs& args, int64_t slot, int64_t first, int64_t step) {
  const auto base = args.kept.Locate(slot);
  double centre = 0;
  if (args.terms == Terms::kMoments) centre = ShiftOfMoments(LoadWide<T>(args.x.data, base.of[0]));
  if (args.terms == Terms::kGradient) centre = Load(args.centre, slot);
  Sums sums{};
  for (int64_t i = first; i < args.summed.count; i += step) {
    const auto at = args.summed.Locate(i);
    const double x = LoadWide<T>(args.x.data, base.of[0] + at.of[0]) - centre;
    const double y =
        args.terms == Terms::kGradient ? LoadWide<T>(args.y, base.of[1] + at.of[1]) : x;
    sums.first += y;
    sums.second += y * x;
  }
  return sums;
}

template <typename T>
__global__ void Reduce(const __grid_constant__ Plan plan) {
  __shared__ Sums partial[kThreads];
  const ReduceArgs& args = plan.args;
  const int thread = threadIdx.x, lane_step = plan.across ? plan.width : 1;
  const int column = plan.across ? thread % plan.width : thread / plan.lanes;
  const int lane = plan.across ? thread / plan.width : thread % plan.lanes;
  const int64_t kept = args.kept.count, width = plan.width, lanes = plan.lanes;
  double* out = args.sums + blockIdx.y * kept * (args.terms == Terms::kSum ? 1 : 2);
  for (int64_t first = blockIdx.x * width; first < kept; first += gridDim.x * width) {
    const int64_t slot = first + column;
    const bool wanted = slot < kept;
    partial[thread] =
        wanted ? SumTerms<T>(args, slot, blockIdx.y * lanes + lane, gridDim.y * lanes) : Sums{};
    for (int half = plan.lanes / 2; half > 0; half /= 2) {
      __syncthreads();
      if (lane >= half) continue;
      partial[thread].first += partial[thread + half * lane_step].first;
      partial[thread].second += partial[thread + half * lane_step].second;
    }
    if (wanted && lane == 0) {
      out[slot] = partial[thread].first;
      if (args.terms != Terms::kSum) out[kept + slot] = partial[thread].second;
    }
    __syncthreads();
  }
}

}  // namespace

int ReduceSplits(Queue queue, const ReduceArgs& args) {
  const Plan plan = PlanReduce(args);
  const int64_t room = queue.max_blocks / Max(CeilDiv(args.kept.count, plan.width), 1);
  const int64_t worthwhile = args.summed.count / (plan.lanes * kTermsWorthAThread);
  return static_cast<int>(Max(Min(Min(room, worthwhile), kMostSplits), 1));
}

cudaError_t LaunchReduce(Queue queue, const ReduceArgs& args) {
  const Plan plan = PlanReduce(args);
  const auto launch = [&](auto value) {
    return Launch(Reduce<decltype(value)>, queue, CeilDiv(args.kept.count, plan.width), kThreads,
                  plan, args.splits);
  };
  return args.x.type == Element::kFloat64 ? launch(double{}) : VisitFloat(args.x.type, launch);
}

}  // namespace phi::cuda
