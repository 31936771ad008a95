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
using ArgValue =
    std::variant<DenseTensor, optional<DenseTensor>, TensorList, bool, int, int64_t, float, double,
                 std::string, std::vector<int>, std::vector<int64_t>, std::vector<float>,
                 std::vector<double>, std::vector<std::string>, IntArray, Scalar, DataType>;

// What Call::args holds for `value`, and the way back for argument `index`.
PHI_API const void* Box(const ArgValue& value);
PHI_API ArgValue CopyArgument(const Call& call, size_t index);

// The run-time form of a YAML entry. The generator writes one for each.
struct Operator {
  struct PHI_API Arg {
    enum Flags : unsigned { kHasDefault = 1, kNoNeedBuffer = 2, kOwnDataType = 4 };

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
    bool has_default;
    // False for `no_need_buffer` inputs, of which only the shape and dtype are read.
    bool needs_data;
    // An index or a mask: Python numbers given for it do not take the other inputs' dtype.
    bool own_dtype;
  };
  struct PHI_API Output {
    Output(const char* name, bool intermediate = false, bool is_list = false);
    Output(const Output&);
    ~Output();

    std::string name;
    bool intermediate, is_list;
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

  // For the Python function.
  const char* doc = "";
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
  bool Lists(const ExtraInfo& extra) const {
    return std::find(extras.begin(), extras.end(), &extra) != extras.end();
  }
};

}  // namespace phi::inline rt
