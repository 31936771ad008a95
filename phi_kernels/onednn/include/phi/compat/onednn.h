// Paddle's spellings that migrated oneDNN kernels rely on. Needs `phi-kernels flags --onednn`.
#pragma once

#include "phi/compat/paddle.h"
#include "phi/onednn/onednn_context.h"

namespace phi::compat {

// What Paddle's OneDNNContext::tls() gives.
struct ThreadLocals {
  dnnl::stream& get_stream() const { return OneDNNContext::ForThisThread().GetStream(); }
  const dnnl::engine& get_engine() const { return OneDNNContext::ForThisThread().GetEngine(); }
};

inline ThreadLocals tls() { return {}; }

}  // namespace phi::compat
