#pragma once

#include <cuda_runtime_api.h>

#include <functional>

namespace emulator {

void Enqueue(cudaStream_t stream, std::function<void()> work);
// Whether a test has asked for this call of `function` to fail.
bool Fails(const char* function);
// Whether this thread has a current context. It gets one from cudaSetDevice, or from any call that
// works on the device.
bool HasContext();

}  // namespace emulator
