#include "fusion.cuh"

namespace phi::cuda {
namespace {

__device__ __forceinline__ float Apply(Pointwise op, float x, float y) {
  switch (op) {
    case Pointwise::kAdd:
      return x + y;
    case Pointwise::kSubtract:
      return x - y;
    case Pointwise::kMultiply:
      return x * y;
    case Pointwise::kDivide:
      return x / y;
    case Pointwise::kRelu:
      return x <= 0 ? 0 : x;
    default:
      return x <= 0 ? 0 : y;
  }
}

template <typename T, int kWidth>
__device__ __forceinline__ Pack<T, kWidth> LoadOrRepeat(const void* data, int64_t at, bool repeat) {
  if (!repeat) return Pack<T, kWidth>::At(data, at);
  Pack<T, kWidth> pack;
  const T value = static_cast<const T*>(data)[at];
  for (int i = 0; i < kWidth; ++i) pack.item[i] = value;
  return pack;
}

template <typename T, int kWidth>
__global__ void Zip(const __grid_constant__ PointwiseArgs args) {
  ForEachIndex(args.walk.count / kWidth, [&](int64_t pack) {
    const auto at = args.walk.Locate(pack * kWidth);
    const auto x = LoadOrRepeat<T, kWidth>(args.x, at.of[0], args.walk.stride[0][0] == 0);
    const auto y = args.op == Pointwise::kRelu
                       ? x
                       : LoadOrRepeat<T, kWidth>(args.y, at.of[1], args.walk.stride[0][1] == 0);
    Pack<T, kWidth> out;
#pragma unroll
    for (int i = 0; i < kWidth; ++i) out.Set(i, Apply(args.op, x[i], y[i]));
    out.StoreAt(args.out.data, pack * kWidth);
  });
}

// Whether every pack of this operand is one repeated element, or an aligned run.
bool ComesInPacks(const Walk<2>& walk, int operand, const void* data, int width) {
  if (walk.stride[0][operand] == 0) return true;
  for (int axis = 1; axis < walk.rank; ++axis) {
    if (walk.stride[axis][operand] % width != 0) return false;
  }
  return walk.stride[0][operand] == 1 && AreAligned(data);
}

template <typename T, int kWidth>
__global__ void FuseInPlace(const __grid_constant__ FusionArgs args) {
  const Fusion& fusion = args.fusion;
  const int channel_step = args.channels.stride.value() == 1;
  ForEachIndex(args.count / kWidth, [&](int64_t pack) {
    const int64_t at = pack * kWidth, channel = args.channels.Of(at);
    auto values = Pack<T, kWidth>::At(args.result.data, at);
    const auto residual = fusion.residual.data ? values.At(fusion.residual.data, at) : values;
#pragma unroll
    for (int i = 0; i < kWidth; ++i) {
      float value = values[i];
      if (fusion.bias.data) value += Load(fusion.bias, channel + i * channel_step);
      if (fusion.residual.data) value += residual[i];
      values.Set(i, Activate(fusion, value));
    }
    values.StoreAt(args.result.data, at);
  });
}

}  // namespace

cudaError_t LaunchPointwise(Queue queue, const PointwiseArgs& args) {
  return VisitFloat(args.out.type, [&](auto value) {
    using T = decltype(value);
    constexpr int kWidth = kVectorWidth<T>;
    const Walk<2>& walk = args.walk;
    if (walk.size[0].value() % kWidth == 0 && AreAligned(args.out.data) &&
        ComesInPacks(walk, 0, args.x, kWidth) && ComesInPacks(walk, 1, args.y, kWidth)) {
      return LaunchEach(Zip<T, kWidth>, queue, walk.count / kWidth, args);
    }
    return LaunchEach(Zip<T, 1>, queue, walk.count, args);
  });
}

cudaError_t LaunchFusion(Queue queue, const FusionArgs& args) {
  const Buffer residual = args.fusion.residual;
  if (residual.data && residual.type != args.result.type) return cudaErrorInvalidValue;
  return VisitFloat(args.result.type, [&](auto value) {
    using T = decltype(value);
    constexpr int kWidth = kVectorWidth<T>;
    if (FitsPacks(args.channels, kWidth) && AreAligned(args.result.data, residual.data)) {
      return LaunchEach(FuseInPlace<T, kWidth>, queue, args.count / kWidth, args);
    }
    return LaunchEach(FuseInPlace<T, 1>, queue, args.count, args);
  });
}

}  // namespace phi::cuda
