// One call of an operator inside Paddle, with the names that the generated phi/ops/NAME.h uses.
#pragma once

#include <deque>

#include "phi/paddle/types.h"
// After the types, which it takes for granted.
#include "phi/core/extras.h"

namespace phi::inline rt {

struct Call;
class InferContext;

using TensorPointers = std::vector<const DenseTensor*>;

enum class ArgKind { kTensor, kOptionalTensor, kTensorList, kOptionalTensorList, kAttribute };

// The run-time form of a YAML entry.
struct Operator {
  struct Arg {
    const char* name;
    ArgKind kind;
    // For an attribute: its value, from the text that Python made of it, and Paddle's form of it.
    std::shared_ptr<const void> (*parse)(std::string_view text) = nullptr;
    const char* type = "";
  };
  struct Output {
    const char* name;
    bool is_list, is_optional;
    // The index of the argument that it may overwrite, and of the one whose gradient it is; or -1.
    int overwrites, gradient_of;
  };

  const char* name;
  const char* kernel_name;
  std::vector<Arg> args;
  std::vector<Output> outputs;
  std::vector<const ExtraInfo*> extras;
  // The argument that picks the kernel's dtype; -1 stands for the first output.
  int dtype_arg;
  void (*infer_meta)(InferContext& ctx);
  // For a built-in operator: runs Paddle's kernel, if none of the plug-in's takes the call.
  void (*borrowed)(const Call& call, DataType dtype) = nullptr;
};

struct CallOptions {
  Extras extras;
};

// It owns neither its arguments nor its outputs.
struct Call {
  const Operator& op;
  // One pointer for each of op.args, to a value of that argument's C++ type.
  const void* const* args;
  // One for each of op.outputs; null for a Tensor[], and for one that is not wanted.
  DenseTensor* const* outputs;
  CallOptions options;
  std::vector<DenseTensor>* list_outputs = nullptr;

  template <typename T>
  const T& arg(size_t index) const {
    return *static_cast<const T*>(args[index]);
  }
  // None for an attribute or an absent input.
  TensorPointers tensors(size_t index) const;
  const optional<TensorPointers>& OptionalList(size_t index) const {
    return arg<optional<TensorPointers>>(index);
  }
  DenseTensor* PresentOutput(size_t index) const { return outputs[index]; }
  std::vector<DenseTensor*> ListOutput(size_t index) const;
};

inline const void* BoxOptionalList(const optional<TensorPointers>& list) { return &list; }

// What an InferMeta function knows about its call, besides the arguments.
class InferContext {
 public:
  explicit InferContext(const Call& call);
  InferContext(const InferContext&) = delete;

  const Extras& extras() const { return call_.options.extras; }
  void Warn(std::string message) const { warnings_.push_back(std::move(message)); }
  std::string NameOf(const MetaTensor& input) const;
  void CheckOneDataType() const;
  void CheckShape(const MetaTensor& input, const DDim& wanted, const char* meaning) const {
    PHI_CHECK(input.dims() == wanted, NameOf(input), " has shape ", input.dims(), "; expected ",
              wanted, ", ", meaning);
  }

  // For the generated code and the dispatcher. An absent input or unwanted output is null.
  const Call& call() const { return call_; }
  const MetaTensor* Input(size_t index) const;
  const MetaTensor* MetaOf(const DenseTensor* input) const;
  std::vector<const MetaTensor*> Inputs(size_t index) const;
  MetaTensor* Output(size_t index) { return call_.outputs[index] ? &outputs_[index][0] : nullptr; }
  std::vector<MetaTensor>* Outputs(size_t index) { return &outputs_[index]; }
  const std::vector<std::string>& warnings() const { return warnings_; }

 private:
  struct Named {
    std::string_view name;
    size_t index;
    const DenseTensor* tensor;
    MetaTensor meta;
  };

  const Call& call_;
  std::deque<Named> inputs_;
  std::vector<std::vector<MetaTensor>> outputs_;
  mutable std::vector<std::string> warnings_;
};

// Checks the arguments, and gives each output its shape and dtype but no data. Returns warnings.
std::vector<std::string> InferOutputs(const Call& call);
// Runs a kernel on a call whose outputs are inferred. An output that has data is written to.
void Execute(const Call& call);
// Paddle's CPU kernel of the operator's name. `params` are the arguments that it takes.
void RunPaddlesKernel(const Call& call, DataType dtype, const std::vector<int>& params);
// InferOutputs and Execute, for `phi::api`.
void Dispatch(const Operator& op, const void* const* args, DenseTensor* const* outputs,
              CallOptions&& options, std::vector<DenseTensor>* list_outputs = nullptr);

}  // namespace phi::inline rt
