#pragma once

#include "phi/core/spill.h"
#include "phi/core/transient_memory.h"
#include "phi/onednn/onednn_context.h"

namespace phi::inline rt::onednn {

// The result of `pack`, of any type that is cheap to copy. A constant keeps it under `key`, and
// under where in it the view begins.
template <typename Pack>
std::invoke_result_t<Pack> KeptOrPacked(const OneDNNContext& dev_ctx, const DenseTensor& weights,
                                        StateKey key, Pack&& pack) {
  StateStore* kept = weights.storage()->packed_forms();
  const auto traced = [&] {
    if (Trace* trace = dev_ctx.trace()) {
      trace->transforms.push_back(StrCat(
          weights, ": packed",
          kept ? ", and kept with the constant" : " on every call; phi.constant would keep it"));
    }
    return pack();
  };
  if (!kept) return traced();
  key.Add(static_cast<char*>(weights.raw_data()) - static_cast<char*>(weights.storage()->data()));
  return *kept->FindOrMake(key, [&] {
    CallOptions lasting = dev_ctx.options();
    lasting.allocator = &LastingAllocator(dev_ctx.allocator());
    const DeviceContext::CallScope scope(const_cast<OneDNNContext&>(dev_ctx), lasting);
    auto packed = traced();
    Evict(weights.raw_data());
    return packed;
  });
}

}  // namespace phi::inline rt::onednn
