// Arithmetic on accumulators. Integers wrap around as NumPy's do; in C++ that would be undefined.
#pragma once

#include <cstdint>

namespace phi {

inline double WrappingSum(double a, double b) { return a + b; }
inline double WrappingProduct(double a, double b) { return a * b; }
inline int64_t WrappingSum(int64_t a, int64_t b) { return static_cast<uint64_t>(a) + b; }
inline int64_t WrappingProduct(int64_t a, int64_t b) { return static_cast<uint64_t>(a) * b; }

}  // namespace phi
