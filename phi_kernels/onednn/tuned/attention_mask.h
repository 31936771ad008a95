// An attention call's mask and condition, in the form that costs its heads the least.
#pragma once

#include "impl/kernels/attention_kernels.h"
#include "phi/onednn/onednn_context.h"

namespace phi::inline rt::onednn {

// A score is where(kept != 0, scaled product, 0) + terms. Both are float32 views of the scores'
// shape, whose rows have a stride of 0 or 1, or have no data if they would change nothing.
struct AttentionMask {
  AttentionMask(const OneDNNContext& dev_ctx, const Scoring& scoring);

  // For each query, the number of keys after which `terms` hides all. It has no data if no query
  // has such keys.
  DenseTensor Reach(const OneDNNContext& dev_ctx) const;

  DenseTensor terms, kept;
};

}  // namespace phi::inline rt::onednn
