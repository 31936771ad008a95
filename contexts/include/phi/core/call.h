#pragma once

#include <string>
#include <vector>

#include "phi/core/operator.h"

namespace phi::inline rt {

class Allocator;
struct Backend;

// What happened to one call, for `explain`.
struct Trace {
  const Backend* requested = nullptr;
  std::string reason;
  const Kernel* kernel = nullptr;
  // Each implementation that was passed over, and why.
  std::vector<std::string> rejected;
  std::vector<std::string> transforms;
  std::vector<std::string> notes;
};

struct CallOptions {
  Extras extras;
  // Null asks for the default backend of the tensors' place.
  const Backend* backend = nullptr;
  bool allow_fallback = true;
  // Null stands for the eager cache.
  StateStore* state = nullptr;
  Trace* trace = nullptr;
  // Null stands for the context's own.
  Allocator* allocator = nullptr;
};

// One call in boxed form. It owns neither its arguments nor its outputs.
struct Call {
  const Operator& op;
  // One pointer for each of op.args, to a value of that argument's C++ type.
  const void* const* args;
  // One for each of op.outputs; null for a Tensor[].
  DenseTensor* const* outputs;
  CallOptions options;
  // One for each of op.outputs, if any is a Tensor[]. InferMeta sets their sizes.
  std::vector<DenseTensor>* list_outputs = nullptr;
  // Left by InferMeta for the caller to show.
  std::vector<std::string> warnings = {};

  template <typename T>
  const T& arg(size_t index) const {
    return *static_cast<const T*>(args[index]);
  }

  // Null for an attribute, a list or an absent optional.
  const DenseTensor* tensor(size_t index) const {
    switch (op.args[index].kind) {
      case ArgKind::kTensor:
        return &arg<DenseTensor>(index);
      case ArgKind::kOptionalTensor:
        return arg<optional<DenseTensor>>(index).get_ptr();
      default:
        return nullptr;
    }
  }

  const std::vector<const DenseTensor*>& tensors(size_t index) const {
    return arg<std::vector<const DenseTensor*>>(index);
  }

  // A Tensor[] output as kernels take it.
  std::vector<DenseTensor*> ListOutput(size_t index) const {
    std::vector<DenseTensor*> pointers;
    for (DenseTensor& out : list_outputs[index]) pointers.push_back(&out);
    return pointers;
  }

  // Calls `visit(name, tensor)` for each input, the extra ones included.
  template <typename Visitor>
  void ForEachInput(Visitor&& visit) const {
    for (size_t i = 0; i < op.args.size(); ++i) {
      if (const DenseTensor* input = tensor(i)) {
        visit(op.args[i].name, *input);
      } else if (op.args[i].kind == ArgKind::kTensorList) {
        for (const DenseTensor* member : tensors(i)) visit(op.args[i].name, *member);
      }
    }
    for (const auto& [info, value] : options.extras) {
      if (const auto* input = std::get_if<DenseTensor>(&value)) visit(info->name, *input);
    }
  }

  // Calls `visit(name, tensor)` for each output that the caller wants.
  template <typename Visitor>
  void ForEachOutput(Visitor&& visit) const {
    for (size_t i = 0; i < op.outputs.size(); ++i) {
      if (outputs[i]) {
        visit(op.outputs[i].name, *outputs[i]);
      } else if (op.outputs[i].is_list) {
        for (DenseTensor& member : list_outputs[i]) visit(op.outputs[i].name, member);
      }
    }
  }

  // After InferMeta: whether any output has elements. If none has, no kernel is run.
  bool HasWork() const {
    bool has_work = false;
    ForEachOutput([&](auto&, const MetaTensor& out) { has_work |= out.numel() > 0; });
    return has_work;
  }
};

}  // namespace phi::inline rt
