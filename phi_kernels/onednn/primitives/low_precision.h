// What convolution and matmul share when their inputs are bfloat16 or 8-bit integers.
#pragma once

#include "onednn/backend.h"
#include "phi/core/kernel.h"
#include "phi/infermeta/precision.h"

namespace phi::inline rt {
namespace onednn {

// The dtype in which a primitive gives its sums of products.
inline DataType SumType(DataType input) {
  return IsQuantized(input) ? DataType::INT32 : DataType::FLOAT32;
}

// For the registration of a bfloat16 kernel whose blocks give float32 sums: it rounds them, and
// leaves the call to the next kernel on a CPU without bfloat16 instructions.
void UseBfloat16Instructions(Kernel* kernel);

// Declines the call if `desc` takes bfloat16 but would not use those instructions.
void DeclineSlowBfloat16(const dnnl::primitive_desc_base& desc);

// Declines the call unless a uint8-by-int8 primitive can sum `depth` products with these weights.
void CheckIntegerProduct(const DenseTensor& weights, int64_t depth);

// Whether no sum of that many 8-bit products, in any order, is rounded in float32.
bool SumsAreExactInFloat32(int64_t depth);

// The exact int32 result of such a primitive for an int8 or uint8 `input`, with its axes nested in
// `order`. `input` and `weights` lie as the primitive wants them.
DenseTensor ExactSums(const OneDNNContext& dev_ctx, const Primitive& primitive,
                      const DenseTensor& input, const DenseTensor& weights, int64_t depth,
                      const DDim& dims, const DDim& order);

}  // namespace onednn
}  // namespace phi::inline rt
