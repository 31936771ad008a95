#pragma once

#include "phi/core/infer_context.h"

namespace phi {

// A gradient has the shape and dtype of its tensor. `gradient` is null if nobody wants it.
inline void InferGradient(const MetaTensor& of, MetaTensor* gradient) {
  if (gradient) *gradient = of;
}

inline constexpr const char* kResultShape = "the shape of the forward result";

}  // namespace phi
