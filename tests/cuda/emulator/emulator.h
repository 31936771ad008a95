// What nvcc supplies, for the host compiler. This is included ahead of each unchanged .cu file.
// It serves the tests alone, and is never installed.
#pragma once

#define __shared__ static  // One block runs at a time, and finds what the last one left.
#define __grid_constant__

#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cuda_runtime.h>

#include <cstdint>
#include <cstring>

#include "scheduler.h"

#undef __launch_bounds__
#define __launch_bounds__(...)
#define __noinline__ __attribute__((noinline))
#define cudaLaunchKernelEx emulator::LaunchKernel

inline void __syncthreads() { emulator::WaitForBlock(); }

template <typename T>
T __shfl_xor_sync(unsigned mask, T value, int distance) {
  uint64_t bits = 0;
  std::memcpy(&bits, &value, sizeof value);
  bits = emulator::Exchange(mask, bits, (threadIdx.x % warpSize) ^ distance);
  std::memcpy(&value, &bits, sizeof value);
  return value;
}

// Threads take turns only at barriers and shuffles, so nothing can come between these steps.
template <typename T>
T atomicAdd(T* address, T value) {
  const T old = *address;
  *address = old + value;
  return old;
}

namespace emulator {

template <typename Args>
cudaError_t LaunchKernel(const cudaLaunchConfig_t* config, void (*kernel)(Args), const Args& args) {
  constexpr size_t kMostParameterBytes = 4096;
  static_assert(sizeof(Args) <= kMostParameterBytes);
  struct Bound {
    void (*kernel)(Args);
    Args args;
  } bound{kernel, args};
  return QueueKernel(*config, &bound, sizeof bound, [](const void* copy) {
    static_cast<const Bound*>(copy)->kernel(static_cast<const Bound*>(copy)->args);
  });
}

}  // namespace emulator
