// The forms in which the integer loops read a filter. A constant keeps them.
#pragma once

#include "phi/onednn/onednn_context.h"
#include "simd/integer_loops.h"

namespace phi::simd {

// The fastest that this CPU runs.
const IntegerProductLoops& ProductLoops();

// As int8; uint8 weights are less 128.
class IntegerPanels {
 public:
  // `filter` is [channels, inputs, window...]. A window is read with the inputs innermost, in
  // `runs` runs, each of which holds whole pixels.
  IntegerPanels(const OneDNNContext& dev_ctx, const DenseTensor& filter, int64_t groups,
                int64_t runs);

  PackedPanels OfGroup(int64_t group) const;
  const int32_t* channel_sums() const { return sums_.data<int32_t>(); }

 private:
  int64_t channels_, panels_, bytes_;  // Of one group.
  DenseTensor weights_, headers_, sums_, rests_, rest_weights_;
};

IntegerPanels PanelsOf(const OneDNNContext& dev_ctx, const DenseTensor& filter, int64_t groups,
                       int64_t runs);

// As int32 [window, channels], with a vector more, and less the zero points. There may be none.
DenseTensor DepthwiseIntegers(const OneDNNContext& dev_ctx, const DenseTensor& filter,
                              const std::vector<int32_t>& zeros);

}  // namespace phi::simd
