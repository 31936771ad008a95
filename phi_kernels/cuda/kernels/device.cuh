// What the kernels share: launching, element types, loops over the grid and sums over a warp.
#pragma once

#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cuda_runtime.h>

#include <cfloat>
#include <cmath>

#include "launchers.h"

namespace phi::cuda {

inline constexpr int kWarp = 32;
inline constexpr int kThreads = 256;
inline constexpr int kVectorBytes = 16;
inline constexpr unsigned kWholeWarp = 0xffffffff;

template <typename Args>
cudaError_t Launch(void (*kernel)(Args), Queue queue, int64_t blocks, int threads, const Args& args,
                   int splits = 1) {
  if (blocks == 0) return cudaSuccess;
  cudaLaunchConfig_t config{};
  config.gridDim = dim3(static_cast<unsigned>(Min(blocks, queue.max_blocks)), splits);
  config.blockDim = dim3(threads);
  config.stream = queue.stream;
  return cudaLaunchKernelEx(&config, kernel, args);
}

// For a kernel that calls ForEachIndex(count, ...).
template <typename Args>
cudaError_t LaunchEach(void (*kernel)(Args), Queue queue, int64_t count, const Args& args) {
  return Launch(kernel, queue, CeilDiv(count, kThreads), kThreads, args);
}

// The smallest power of two that is at least `count`, or else `most`.
inline int LanesFor(int64_t count, int most) {
  int lanes = 1;
  while (lanes < most && lanes < count) lanes *= 2;
  return lanes;
}

template <typename Body>
__device__ __forceinline__ void ForEachIndex(int64_t count, Body body) {
  const int64_t step = int64_t{gridDim.x} * blockDim.x;
  for (int64_t i = int64_t{blockIdx.x} * blockDim.x + threadIdx.x; i < count; i += step) body(i);
}

// Gives each item `lanes` threads, and calls `body(item, lane, wanted)`. Every thread has to join
// in shuffles, so groups past the end repeat the last item, and are told that it is not wanted.
template <typename Body>
__device__ __forceinline__ void ForEachGroup(int64_t count, int lanes, Body body) {
  const int64_t groups = blockDim.x / lanes;
  for (int64_t first = blockIdx.x * groups; first < count; first += gridDim.x * groups) {
    const int64_t item = first + threadIdx.x / lanes;
    body(Min(item, count - 1), static_cast<int>(threadIdx.x % lanes), item < count);
  }
}

struct Sum {
  static constexpr float kIdentity = 0;
  __device__ float operator()(float a, float b) const { return a + b; }
};

// Over each `lanes` neighbours in a warp, a power of two. All of them get the result.
template <typename Combine>
__device__ __forceinline__ float WarpReduce(float value, int lanes, Combine combine) {
  for (int distance = lanes / 2; distance > 0; distance /= 2) {
    value = combine(value, __shfl_xor_sync(kWholeWarp, value, distance));
  }
  return value;
}

// Calls `visit` with a value of the type that `type` names.
template <typename Visitor>
cudaError_t VisitFloat(Element type, Visitor visit) {
  if (type == Element::kFloat32) return visit(float{});
  if (type == Element::kFloat16) return visit(__half{});
  if (type == Element::kBFloat16) return visit(__nv_bfloat16{});
  return cudaErrorInvalidValue;
}

template <typename T>
__device__ __forceinline__ float Load(const void* data, int64_t index) {
  return static_cast<float>(static_cast<const T*>(data)[index]);
}

template <typename T>
__device__ __forceinline__ void Store(void* data, int64_t index, float value) {
  static_cast<T*>(data)[index] = static_cast<T>(value);
}

// For elements that are few, so that their type need not be a template parameter.
__device__ inline float Load(Buffer buffer, int64_t index) {
  if (buffer.type == Element::kFloat32) return Load<float>(buffer.data, index);
  if (buffer.type == Element::kFloat16) return Load<__half>(buffer.data, index);
  return Load<__nv_bfloat16>(buffer.data, index);
}

__device__ inline void Store(Buffer buffer, int64_t index, float value) {
  if (buffer.type == Element::kFloat32) return Store<float>(buffer.data, index, value);
  if (buffer.type == Element::kFloat16) return Store<__half>(buffer.data, index, value);
  Store<__nv_bfloat16>(buffer.data, index, value);
}

// Elements that one instruction loads or stores.
template <typename T, int kWidth>
struct alignas(sizeof(T) * kWidth) Pack {
  T item[kWidth];

  __device__ float operator[](int i) const { return static_cast<float>(item[i]); }
  __device__ void Set(int i, float value) { item[i] = static_cast<T>(value); }

  // `index` counts elements.
  __device__ static Pack At(const void* data, int64_t index) {
    return *reinterpret_cast<const Pack*>(static_cast<const T*>(data) + index);
  }
  __device__ void StoreAt(void* data, int64_t index) const {
    *reinterpret_cast<Pack*>(static_cast<T*>(data) + index) = *this;
  }
};

template <typename T>
inline constexpr int kVectorWidth = kVectorBytes / sizeof(T);

template <typename... Pointers>
bool AreAligned(Pointers... pointers) {
  return ((reinterpret_cast<uintptr_t>(pointers) % kVectorBytes == 0) && ...);
}

// Whether each pack has one channel, or else consecutive ones.
inline bool FitsPacks(const Channels& channels, int width) {
  const int64_t stride = channels.stride.value();
  return (stride == 1 ? channels.count.value() : stride) % width == 0;
}

// kMoments counts from a channel's first value, so that a large mean does not cancel the variance.
__device__ inline double ShiftOfMoments(double first) { return first - first == 0 ? first : 0; }

}  // namespace phi::cuda
