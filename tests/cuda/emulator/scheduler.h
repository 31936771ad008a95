// Runs a grid on one host thread, with a fiber for each CUDA thread.
#pragma once

#include <cuda_runtime_api.h>

#include <cstddef>
#include <cstdint>

#pragma GCC visibility push(default)

inline constexpr int warpSize = 32;
extern uint3 threadIdx, blockIdx;
extern dim3 blockDim, gridDim;

namespace emulator {

using Entry = void (*)(const void* closure);

void RunGrid(dim3 grid, dim3 block, Entry entry, const void* closure);
// Copies the closure, and leaves RunGrid to the stream.
cudaError_t QueueKernel(const cudaLaunchConfig_t& config, const void* closure, size_t bytes,
                        Entry entry);

// For device code.
void WaitForBlock();
uint64_t Exchange(unsigned mask, uint64_t value, int source_lane);

}  // namespace emulator

#pragma GCC visibility pop
