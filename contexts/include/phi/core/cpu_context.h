#pragma once

#include "phi/core/device_context.h"

namespace phi::inline rt {

class PHI_API CPUContext final : public DeviceContext {
 public:
  static constexpr const char* kBackend = "cpu";
  static constexpr TypeTag kTag = TagOf(kBackend);
  static bool classof(const DeviceContext* context) { return context->tag() == kTag; }

  static CPUContext& ForThisThread();

 private:
  CPUContext() : DeviceContext(kTag, HostAllocator()) {}
};

}  // namespace phi::inline rt
