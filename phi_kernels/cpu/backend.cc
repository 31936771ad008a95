#include "phi/core/kernel_registry.h"

PHI_REGISTER(module) {
  module.backends.push_back({
      .name = phi::CPUContext::kBackend,
      .context = []() -> phi::DeviceContext& { return phi::CPUContext::ForThisThread(); },
      .description = "plain C++ that accumulates in float64",
  });
}
