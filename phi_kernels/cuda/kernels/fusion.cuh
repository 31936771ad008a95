// The fused epilogue, with the meaning that phi/infermeta/epilogue.h gives it.
#pragma once

#include "device.cuh"

namespace phi::cuda {

namespace float32 {

using V = float;
#define PHI_INLINE __device__ inline
// clang-format off
#include "simd/formulas/scalar_math.h"
#include "simd/formulas/functions.h"
// clang-format on
#undef PHI_INLINE

}  // namespace float32

// Not inlined, as tiled kernels would hold a copy for each element of the tile.
static __device__ __noinline__ float ActivateSlowly(Activation::Kind kind, float alpha, float beta,
                                                    float x) {
  switch (kind) {
#define PHI_CASE(kind, name, function, ...) \
  case Activation::kind:                    \
    return float32::formula::function(x, alpha, beta);
    PHI_FOR_EACH_ACTIVATION(PHI_CASE)
#undef PHI_CASE
    default:
      return x;
  }
}

__device__ __forceinline__ float Activate(const Fusion& fusion, float x) {
  if (fusion.activation == Activation::kNone) return x;
  if (fusion.activation == Activation::kRelu) return float32::formula::relu(x);
  return ActivateSlowly(fusion.activation, fusion.alpha, fusion.beta, x);
}

__device__ inline float Fuse(const Fusion& fusion, float x, int64_t channel, int64_t offset) {
  if (fusion.bias.data) x += Load(fusion.bias, channel);
  if (fusion.residual.data) x += Load(fusion.residual, offset);
  return Activate(fusion, x);
}

}  // namespace phi::cuda
