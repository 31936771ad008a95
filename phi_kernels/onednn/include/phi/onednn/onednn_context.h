#pragma once

#include <oneapi/dnnl/dnnl.hpp>

#include "phi/core/device_context.h"

namespace phi::inline rt {

class PHI_API OneDNNContext final : public DeviceContext {
 public:
  static constexpr const char* kBackend = "onednn";
  static constexpr TypeTag kTag = TagOf(kBackend);
  static bool classof(const DeviceContext* context) { return context->tag() == kTag; }

  static OneDNNContext& ForThisThread();

  // One for the process, so that threads can share primitives.
  const dnnl::engine& GetEngine() const { return engine_; }
  // This thread's own.
  dnnl::stream& GetStream() const { return stream_; }

 private:
  OneDNNContext();

  const dnnl::engine& engine_;
  mutable dnnl::stream stream_;
};

}  // namespace phi::inline rt
