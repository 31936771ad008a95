#pragma once

#include <cstdint>

namespace phi::simd {

struct Range {
  int64_t begin, end;
};

}  // namespace phi::simd
