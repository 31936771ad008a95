#pragma once

#include <algorithm>
#include <functional>
#include <string>
#include <utility>
#include <vector>

#include "phi/core/backend.h"

namespace phi::inline rt {

// The inputs that a kernel takes as they are. Any other is copied to row-major first.
enum class DataLayout {
  // Row-major only: the kernel need not think about layouts.
  ALL_LAYOUT,
  // Any strides, zero and negative ones too.
  STRIDED,
  // No gaps, with the axes in any order, such as channels-last.
  ONEDNN,
};

PHI_API const char* NameOf(DataLayout layout);

struct KernelKey {
  std::string backend;
  DataLayout layout;
  DataType dtype;
};

// One implementation of an operator for one key.
class Kernel {
 public:
  using Boxed = std::function<void(const DeviceContext& context, const Call& call)>;

  Kernel(std::string kernel_name, std::string signature, KernelKey key, Boxed boxed)
      : kernel_name_(std::move(kernel_name)),
        signature_(std::move(signature)),
        key_(std::move(key)),
        boxed_(std::move(boxed)) {}

  // For the body of a registration.

  // Tells implementations of one key apart. The default is the name of the plug-in.
  void SetName(std::string name) { name_ = std::move(name); }
  // Of one library's implementations, the highest is tried first. The default is 0.
  void SetPriority(int priority) { priority_ = priority; }
  void SetWhyNot(WhyNot why_not) { why_not_ = why_not; }
  // The result-changing extras that it implements. Calls with others go elsewhere.
  template <typename... Keys>
  void Honours(const Keys&... keys) {
    (honoured_.push_back(&keys), ...);
  }
  // It also takes inputs in its own backend's opaque layout.
  void TakesOpaqueLayout() { takes_opaque_ = true; }
  // In a call of the in-place form, it may get outputs that already share their inputs' memory,
  // which saves the dispatcher a copy. The kernel of an entry such as `adam_` always does.
  void WorksInPlace() { works_in_place_ = true; }
  // It is passed over in silence unless the call sets `extra` so that the result changes.
  void SetOnlyFor(const ExtraInfo& extra) { only_for_ = &extra; }

  // For a kernel adapter, on its copy of a kernel.
  void SetDataType(DataType dtype) { key_.dtype = dtype; }
  void SetBoxed(Boxed boxed) { boxed_ = std::move(boxed); }

  const std::string& name() const { return name_; }
  const std::string& kernel_name() const { return kernel_name_; }
  const std::string& signature() const { return signature_; }
  const KernelKey& key() const { return key_; }
  int priority() const { return priority_; }
  const Backend& backend() const { return *backend_; }
  const std::vector<const ExtraInfo*>& honoured() const { return honoured_; }
  bool takes_opaque() const { return takes_opaque_; }
  bool works_in_place() const { return works_in_place_; }
  WhyNot why_not() const { return why_not_; }
  const Boxed& boxed() const { return boxed_; }
  const ExtraInfo* only_for() const { return only_for_; }
  // Whether a kernel adapter made it.
  bool is_derived() const { return is_derived_; }

 private:
  friend class Registry;

  std::string kernel_name_, signature_, name_;
  KernelKey key_;
  Boxed boxed_;
  const Backend* backend_ = nullptr;
  int priority_ = 0;
  WhyNot why_not_ = nullptr;
  std::vector<const ExtraInfo*> honoured_;
  const ExtraInfo* only_for_ = nullptr;
  bool takes_opaque_ = false, works_in_place_ = false, is_derived_ = false;
};

}  // namespace phi::inline rt
