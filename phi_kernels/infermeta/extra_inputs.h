#pragma once

#include <type_traits>

#include "phi/core/infer_context.h"

namespace phi::inline rt {

// An extra input, which may be null, as InferMeta sees its other inputs. These files are also
// compiled against Paddle's DenseTensor, which is no MetaTensor.
template <typename Context, typename Tensor>
const MetaTensor* MetaOf(const Context& ctx, const Tensor* input) {
  if constexpr (std::is_base_of_v<MetaTensor, Tensor>) {
    return input;
  } else {
    return ctx.MetaOf(input);
  }
}

}  // namespace phi::inline rt
