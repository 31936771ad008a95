#pragma once

#include <string>
#include <vector>

#include "phi/core/kernel.h"

namespace phi::inline rt {

// Walks the implementations that could serve a call, best first. The tensors' place decides the
// backend first, then a SCHEDULE extra such as use_onednn, then the call's options.
class PHI_API KernelSelector {
 public:
  explicit KernelSelector(const Call& call);

  // Throws, with every reason, when none is left.
  const Kernel& Next();
  // Records why the kernel that Next returned did not serve after all.
  void Reject(const Kernel& kernel, const std::string& why);

 private:
  void Reject(std::string line);
  [[noreturn]] void Fail() const;

  const Call& call_;
  const std::vector<const Kernel*>& kernels_;
  DataType dtype_;
  const Backend* backend_;
  size_t position_ = 0;
  bool backend_has_dtype_ = false;
  std::vector<std::string> rejected_;
};

}  // namespace phi::inline rt
