// What convolution and matmul share when their inputs are bfloat16.
#pragma once

#include "onednn/backend.h"
#include "phi/core/kernel.h"

namespace phi::inline rt {
namespace onednn {

// For the registration of a bfloat16 kernel whose blocks give float32 sums: it rounds them, and
// leaves the call to the next kernel on a CPU without bfloat16 instructions.
void UseBfloat16Instructions(Kernel* kernel);

// Declines the call if `desc` takes bfloat16 but would not use those instructions.
void DeclineSlowBfloat16(const dnnl::primitive_desc_base& desc);

}  // namespace onednn
}  // namespace phi::inline rt
