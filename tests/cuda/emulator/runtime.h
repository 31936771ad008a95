#pragma once

#include <cuda_runtime_api.h>

#include <functional>

namespace emulator {

void Enqueue(cudaStream_t stream, std::function<void()> work);
// Whether a test has asked for this call of `function` to fail.
bool Fails(const char* function);

}  // namespace emulator
