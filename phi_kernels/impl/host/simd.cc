#include "impl/host/simd.h"

namespace phi {

// A DataType indexes the tables by Element.
static_assert(std::ranges::equal(kDataTypes, std::initializer_list<DataType>{
                                                 DataType::BOOL, DataType::UINT8, DataType::INT8,
                                                 DataType::INT16, DataType::INT32, DataType::INT64,
                                                 DataType::FLOAT16, DataType::BFLOAT16,
                                                 DataType::FLOAT32, DataType::FLOAT64}));

const simd::Loops& rt::LoopsOf(Isa isa) {
  switch (isa) {
#ifdef __x86_64__
    case Isa::kAvx512:
      return simd::avx512::kLoops;
    case Isa::kAvx2:
      return simd::avx2::kLoops;
#endif
    default:
      return simd::baseline::kLoops;
  }
}

}  // namespace phi
