#pragma once

#include <algorithm>
#include <atomic>
#include <string>
#include <vector>

#include "phi/core/extras.h"

namespace phi::inline rt {

struct Call;
class Kernel;

enum class ArgKind { kTensor, kOptionalTensor, kAttribute };

// The run-time form of a YAML entry. The generator writes one for each.
struct Operator {
  struct Arg {
    std::string name;
    ArgKind kind;
    // False for `no_need_buffer` inputs, of which only the shape and dtype are read.
    bool needs_data = true;
  };
  struct Output {
    std::string name;
    bool intermediate = false;
  };

  std::string name;
  std::string kernel_name;
  // The kernel's parameter types; a plug-in generated from another spec has other ones.
  std::string signature;
  std::vector<Arg> args;
  std::vector<Output> outputs;
  std::vector<const ExtraInfo*> extras;
  // The argument whose dtype picks the kernel.
  int dtype_arg;
  // Whether a caller may pass null for an output that it does not need.
  bool is_gradient;
  void (*infer_meta)(Call& call);

  // In the order in which they are tried. Registration swaps the list, so reading takes no lock.
  mutable std::atomic<const std::vector<const Kernel*>*> kernel_list{nullptr};

  const std::vector<const Kernel*>& kernels() const {
    static const std::vector<const Kernel*> none;
    const auto* list = kernel_list.load(std::memory_order_acquire);
    return list ? *list : none;
  }
  bool Lists(const ExtraInfo& extra) const {
    return std::find(extras.begin(), extras.end(), &extra) != extras.end();
  }
};

}  // namespace phi::inline rt
