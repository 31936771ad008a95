#pragma once

#include <atomic>
#include <string_view>
#include <vector>

#include "phi/core/module.h"

namespace phi::inline rt {

// A snapshot of everything registered. A snapshot never changes and is never freed, so reading
// takes no lock.
class PHI_API Registry {
 public:
  static const Registry& Current();
  // Throws kPlugin, and changes nothing, if any part of `module` does not fit.
  static void Add(Module module);

  const std::vector<const Operator*>& operators() const { return operators_; }
  // From the highest priority to the lowest.
  const std::vector<const Backend*>& backends() const { return backends_; }
  const std::vector<const ExtraInfo*>& extras() const { return extras_; }

  // These throw, with a suggestion, if there is none of that name.
  const Operator& GetOperator(std::string_view name) const;
  const Backend& GetBackend(std::string_view name) const;

 private:
  // Runs the adapters from `first_new` on over all kernels, and the older ones over `added`.
  void Derive(size_t first_new, const std::vector<Kernel>& added) const;

  std::vector<const Operator*> operators_;
  std::vector<const Backend*> backends_;
  std::vector<const ExtraInfo*> extras_;
  std::vector<const KernelAdapter*> adapters_;
};

}  // namespace phi::inline rt
