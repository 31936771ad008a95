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
  // The results are written to the arguments that they overwrite. Without it no input changes, and
  // an entry such as `adam_` works on copies.
  bool in_place = false;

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

  // An optional Tensor[] as kernels take it.
  optional<std::vector<const DenseTensor*>> OptionalList(size_t index) const {
    if (tensors(index).empty()) return std::nullopt;
    return tensors(index);
  }

  // Null for an output that is absent, not wanted, or a Tensor[].
  DenseTensor* PresentOutput(size_t index) const {
    DenseTensor* out = outputs[index];
    const bool may_be_absent = out && op.outputs[index].is_optional;
    return may_be_absent && out->dtype() == DataType::UNDEFINED ? nullptr : out;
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
      if (DenseTensor* out = PresentOutput(i)) {
        visit(op.outputs[i].name, *out);
      } else if (op.outputs[i].is_list) {
        for (DenseTensor& member : list_outputs[i]) visit(op.outputs[i].name, member);
      }
    }
  }

  // After InferMeta: calls `visit(name, argument, output)` for each tensor that a call in place
  // overwrites, with the argument's name.
  template <typename Visitor>
  void ForEachOverwritten(Visitor&& visit) const {
    for (size_t i = 0; i < op.outputs.size(); ++i) {
      const int index = op.outputs[i].overwrites;
      if (index < 0) continue;
      if (op.outputs[i].is_list) {
        for (size_t member = 0; member < list_outputs[i].size(); ++member) {
          visit(op.args[index].name, *tensors(index).at(member), list_outputs[i][member]);
        }
      } else if (tensor(index) && PresentOutput(i)) {
        visit(op.args[index].name, *tensor(index), *outputs[i]);
      }
    }
  }

  // After InferMeta: whether any output may have elements. If none has, no kernel is run.
  bool HasWork() const {
    bool has_work = false;
    ForEachOutput([&](auto&, const MetaTensor& out) { has_work |= out.numel() != 0; });
    return has_work;
  }
};

// `relu_` for a call of `relu` in place.
inline std::string FunctionName(const Call& call) {
  return call.in_place && !call.op.works_in_place ? call.op.name + "_" : call.op.name;
}

// What Call::args holds for an optional Tensor[].
PHI_API const void* BoxOptionalList(const optional<std::vector<const DenseTensor*>>& list);

}  // namespace phi::inline rt
