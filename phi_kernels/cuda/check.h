#pragma once

#include <cuda_runtime_api.h>

#include <string_view>

#include "phi/core/error.h"

namespace phi::cuda {

// The function's name in the text of a call.
inline std::string_view Callee(std::string_view call) { return call.substr(0, call.find('(')); }

// For destructors. A fault of the device stays set, and the next checked call reports it.
inline bool Succeeded(cudaError_t status) noexcept {
  if (status != cudaSuccess) static_cast<void>(cudaGetLastError());
  return status == cudaSuccess;
}

inline void Check(cudaError_t status, const char* call) {
  if (Succeeded(status)) return;
  Throw(status == cudaErrorMemoryAllocation ? ErrorCode::kOutOfMemory : ErrorCode::kInternal,
        Callee(call), " failed: ", cudaGetErrorString(status));
}

}  // namespace phi::cuda

// Takes a call of the CUDA runtime, of cuDNN or of cuBLASLt.
#define PHI_CUDA_CHECK(...) ::phi::cuda::Check((__VA_ARGS__), #__VA_ARGS__)
