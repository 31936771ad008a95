#pragma once

#include <cstdint>

namespace phi::simd {

// The softmax, or its logarithm, of each row of a row-major matrix. It needs AVX2.
void SoftmaxOfRows(const float* x, float* out, int64_t count, int64_t length, bool log);

}  // namespace phi::simd
