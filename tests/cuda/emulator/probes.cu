// Small kernels and entry points that test the emulator itself, and the kernels' division.
#include "device.cuh"

namespace {

using namespace phi::cuda;

// Adds up the numbers of all threads: by shuffles, then in shared memory, then in global memory.
__global__ void CountThreads(int* total) {
  __shared__ int of_block;
  if (threadIdx.x == 0) of_block = 0;
  __syncthreads();
  const float of_warp = WarpReduce(blockIdx.x * blockDim.x + threadIdx.x, kWarp, Sum{});
  if (threadIdx.x % kWarp == 0) atomicAdd(&of_block, static_cast<int>(of_warp));
  __syncthreads();
  if (threadIdx.x == 0) atomicAdd(total, of_block);
}

__global__ void WaitBelow(int threads) {
  if (static_cast<int>(threadIdx.x) < threads) __syncthreads();
}

constexpr Queue kQueue{nullptr, 1024};

}  // namespace

#pragma GCC visibility push(default)

extern "C" int count_threads(int blocks) {
  int total = 0;
  if (Launch(CountThreads, kQueue, blocks, kThreads, &total) || cudaDeviceSynchronize()) return -1;
  return total;
}

extern "C" int wait_below(int threads) {
  return Launch(WaitBelow, kQueue, 1, kThreads, threads) || cudaDeviceSynchronize();
}

extern "C" int64_t quotient(int64_t n, int64_t divisor) { return Divisor(divisor).Quotient(n); }

#pragma GCC visibility pop
