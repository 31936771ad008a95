// A loop for each formula: load a vector of each input, compute, store. Shapes, strides, threads
// and the elements that do not fill a vector are the caller's concern.
#include "simd/loops/math.h"

namespace phi::simd {
namespace {

template <int kInputs, typename Formula>
PHI_INLINE void Map(const float* const* inputs, const float* attributes, float* out, int64_t count,
                    Formula formula) {
  // Copies, which no store can be taken to change.
  const float* from[kInputs];
  Vector operands[kInputs + kMaxAttributes];
  PHI_UNROLL for (int t = 0; t < kInputs; ++t) from[t] = inputs[t];
  PHI_UNROLL for (int i = 0; i < kMaxAttributes; ++i) operands[kInputs + i] = Splat(attributes[i]);
  const auto some = [&]<int kCount>(int64_t at) __attribute__((always_inline)) {
    Vector results[kCount];
    PHI_UNROLL for (int v = 0; v < kCount; ++v) {
      PHI_UNROLL for (int t = 0; t < kInputs; ++t) operands[t] = Load(from[t] + at + v * kLanes);
      results[v] = formula(operands);
    }
    PHI_UNROLL for (int v = 0; v < kCount; ++v) Store(out + at + v * kLanes, results[v]);
  };
  // A formula is a long chain of dependent instructions. With no store between them, the compiler
  // interleaves several chains, and the processor need not look far ahead to find other work.
  constexpr int kTogether = 3;
  int64_t i = 0;
  for (; i + kTogether * kLanes <= count; i += kTogether * kLanes) {
    some.template operator()<kTogether>(i);
  }
  for (; i < count; i += kLanes) some.template operator()<1>(i);
}

}  // namespace

const FormulaLoops PHI_SIMD_ISA::kFormulaLoops = {
#define PHI_FORMULA(name, tensors, ...)                                                \
  [](const float* const* inputs, const float* attributes, float* out, int64_t count) { \
    Map<tensors>(inputs, attributes, out, count,                                       \
                 [](const Vector* v) __attribute__((always_inline)) {                  \
                   return formula::name(v[0], v[1], v[2], v[3]);                       \
                 });                                                                   \
  },
#include "simd/formulas/list.h"
};

}  // namespace phi::simd
