#pragma once

#include <algorithm>
#include <atomic>
#include <string>
#include <vector>

#include "phi/core/extras.h"

namespace phi::inline rt {

struct Call;
class Kernel;

enum class ArgKind { kTensor, kOptionalTensor, kTensorList, kAttribute };

// Owns the value of any argument.
using ArgValue = std::variant<DenseTensor, optional<DenseTensor>, TensorList, bool, int, int64_t,
                              float, double, std::string, std::vector<int>, std::vector<int64_t>,
                              std::vector<float>, std::vector<double>, std::vector<std::string>,
                              IntArray, Scalar, DataType, std::vector<Scalar>, Place>;

// What Call::args holds for `value`, and the way back for argument `index`.
PHI_API const void* Box(const ArgValue& value);
PHI_API ArgValue CopyArgument(const Call& call, size_t index);

// The run-time form of a YAML entry. The generator writes one for each.
struct Operator {
  struct PHI_API Arg {
    enum Flags : unsigned { kHasDefault = 1, kNoNeedBuffer = 2, kOwnDataType = 4, kOptional = 8 };

    // Out of line, like Output's, since thousands of these are generated.
    Arg(const char* name, const char* type, ArgValue&& value, unsigned flags = 0);
    Arg(const Arg&);
    ~Arg();

    std::string name;
    // As the YAML spells it.
    const char* type;
    // Of the argument's type, and its default if it has one.
    ArgValue value;
    ArgKind kind;
    // An optional Tensor[] is a kTensorList, which is empty if it is absent.
    bool is_optional;
    bool has_default;
    // False for `no_need_buffer` inputs, of which only the shape and dtype are read.
    bool needs_data;
    // An index or a mask: Python numbers given for it do not take the other inputs' dtype.
    bool own_dtype;
  };
  struct PHI_API Output {
    Output(const char* name, bool intermediate = false, bool is_list = false,
           bool is_optional = false, int overwrites = -1);
    Output(const Output&);
    ~Output();

    std::string name;
    bool intermediate, is_list;
    // It is absent from a call in which InferMeta gives it no dtype, or the kernel no memory.
    bool is_optional;
    // The argument to which a call in place writes it, or -1.
    int overwrites;
  };
  // The list argument `target`, if it is empty, takes the values of `source`.
  struct DefaultFrom {
    int source, target;
  };

  std::string name;
  std::string kernel_name;
  // The kernel's parameter types; a plug-in generated from another spec has other ones.
  std::string signature;
  std::vector<Arg> args;
  std::vector<Output> outputs;
  std::vector<const ExtraInfo*> extras;
  // The tensor, list of tensors or DataType that picks the kernel.
  int dtype_arg;
  // Whether a caller may pass null for an output that it does not need.
  bool is_gradient;
  void (*infer_meta)(Call& call);
  // Operators' names, or empty.
  const char* forward = "";
  const char* backward = "";
  // The entry's tags, with a space between them.
  const char* tags = "";
  // The Place that says where the kernel runs, or -1.
  int place_arg = -1;
  // An entry such as `adam_`, whose kernels find each output in the argument that it overwrites.
  bool works_in_place = false;
  // For `invoke`, and for a kernel that is another entry's: whose kernels serve this operator's
  // calls, and the arguments that they get. The outputs pair in order.
  const Operator* callee = nullptr;
  std::vector<ArgValue> (*callee_args)(const Call& call) = nullptr;

  // For the Python function.
  const char* doc = "";
  // Of its in-place form, `relu_` for `relu`; null if there is none.
  const char* in_place_doc = nullptr;
  const char* result_name = "Result";
  int required = 0;
  int spatial_rank = 1;
  std::vector<DefaultFrom> default_from = {};

  // In the order in which they are tried. Registration swaps the list, so reading takes no lock.
  mutable std::atomic<const std::vector<const Kernel*>*> kernel_list{nullptr};

  const std::vector<const Kernel*>& kernels() const {
    static const std::vector<const Kernel*> none;
    const auto* list = kernel_list.load(std::memory_order_acquire);
    return list ? *list : none;
  }
  // The operator that has the kernels for this one's calls.
  const Operator& server() const { return callee ? callee->server() : *this; }
  bool Lists(const ExtraInfo& extra) const {
    return std::find(extras.begin(), extras.end(), &extra) != extras.end();
  }
};

}  // namespace phi::inline rt
