// The fused epilogue, with the meaning that phi/infermeta/epilogue.h gives it.
#pragma once

#include "device.cuh"

namespace phi::cuda {

__device__ inline float Clamp(float x, float low, float high) {
  return x < low ? low : x > high ? high : x;
}

__device__ inline float Sigmoid(float x) { return 1 / (1 + expf(-x)); }

// Not inlined, as tiled kernels would hold a copy for each element of the tile.
static __device__ __noinline__ float ActivateSlowly(Nonlinearity kind, float alpha, float beta,
                                                    float x) {
  constexpr float kRootOfHalf = 0.70710678f, kTwiceRootOfTwoOverPi = 1.59576912f;
  switch (kind) {
    case Nonlinearity::kAbs:
      return fabsf(x);
    case Nonlinearity::kClip:
      return Clamp(x, alpha, beta);
    case Nonlinearity::kGeluErf:
      return x / 2 * erfcf(-x * kRootOfHalf);
    case Nonlinearity::kGeluTanh:
      return x * Sigmoid(kTwiceRootOfTwoOverPi * (x + 0.044715f * x * x * x));
    case Nonlinearity::kHardSigmoid:
      return Clamp(alpha * x + beta, 0, 1);
    case Nonlinearity::kHardSwish:
      return x * Clamp(alpha * x + beta, 0, 1);
    case Nonlinearity::kMish:
      return x * tanhf(log1pf(expf(x)));
    case Nonlinearity::kSigmoid:
      return Sigmoid(x);
    case Nonlinearity::kSqrt:
      return sqrtf(x);
    case Nonlinearity::kSwish:
      return x * Sigmoid(alpha * x);
    case Nonlinearity::kTanh:
      return tanhf(x);
    default:
      return x;
  }
}

__device__ __forceinline__ float Activate(const Fusion& fusion, float x) {
  if (fusion.activation == Nonlinearity::kNone) return x;
  if (fusion.activation != Nonlinearity::kRelu) {
    return ActivateSlowly(fusion.activation, fusion.alpha, fusion.beta, x);
  }
  return x < 0 ? (fusion.alpha == 0 ? 0 : fusion.alpha * x) : x;
}

__device__ inline float Fuse(const Fusion& fusion, float x, int64_t channel, int64_t offset) {
  if (fusion.bias.data) x += Load(fusion.bias, channel);
  if (fusion.residual.data) x += Load(fusion.residual, offset);
  return Activate(fusion, x);
}

}  // namespace phi::cuda
