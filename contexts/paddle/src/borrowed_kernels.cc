// Compiled only for a plug-in that needs it.
#include <typeindex>

#pragma push_macro("MetaTensor")
#pragma push_macro("Attribute")
#undef MetaTensor
#undef Attribute
#include "paddle/phi/core/kernel_context.h"
#include "paddle/phi/core/kernel_factory.h"

namespace phi::inline rt {
namespace {

// Our attribute as the type that Paddle's kernel takes, which may have widened since.
std::optional<::phi::Attribute> Converted(const Call& call, int index, AttributeType wanted) {
  using Result = std::optional<::phi::Attribute>;
  using enum AttributeType;
  const std::string_view type = call.op.args[index].type;
  const auto number = [&](auto value) -> Result {
    constexpr bool is_whole = std::is_integral_v<decltype(value)>;
    if (wanted == SCALAR) return Scalar(value);
    if (is_whole && wanted == INT32 && value == static_cast<int>(value))
      return static_cast<int>(value);
    if (is_whole && wanted == INT64) return static_cast<int64_t>(value);
    if (wanted == FLOAT32) return static_cast<float>(value);
    return wanted == FLOAT64 ? Result(static_cast<double>(value)) : std::nullopt;
  };
  const auto wholes = [&](const auto& items) -> Result {
    const std::vector<int64_t> wide(items.begin(), items.end());
    const std::vector<int> narrow(items.begin(), items.end());
    if (wanted == INT_ARRAY) return IntArray(wide);
    if (wanted == INT32S && std::ranges::equal(wide, narrow)) return narrow;
    return wanted == INT64S ? Result(wide) : std::nullopt;
  };
  const auto reals = [&](const auto& items) -> Result {
    if (wanted == FLOAT32S) return std::vector<float>(items.begin(), items.end());
    return wanted == FLOAT64S ? Result(std::vector<double>(items.begin(), items.end()))
                              : std::nullopt;
  };
  if (type == "bool" && wanted == BOOL) return call.arg<bool>(index);
  if (type == "int") return number(call.arg<int>(index));
  if (type == "int64_t") return number(call.arg<int64_t>(index));
  if (type == "float") return number(call.arg<float>(index));
  if (type == "double") return number(call.arg<double>(index));
  if (type == "int[]") return wholes(call.arg<std::vector<int>>(index));
  if (type == "int64_t[]") return wholes(call.arg<std::vector<int64_t>>(index));
  if (type == "IntArray") return wholes(call.arg<IntArray>(index));
  if (type == "float[]") return reals(call.arg<std::vector<float>>(index));
  if (type == "double[]") return reals(call.arg<std::vector<double>>(index));
  if (type == "str" && wanted == STRING) return call.arg<std::string>(index);
  if (type == "DataType" && wanted == DATA_TYPE) return call.arg<DataType>(index);
  if (type.starts_with("Scalar") && wanted == SCALAR) return call.arg<Scalar>(index);
  return std::nullopt;
}

}  // namespace

void RunPaddlesKernel(const Call& call, DataType dtype, const std::vector<int>& params) {
  const Operator& op = call.op;
  const auto need = [&](bool holds, const auto&... problem) {
    if (!holds) Throw(ErrorCode::kUnsupported, "Paddle's CPU kernel ", op.kernel_name, problem...);
  };
  const KernelKey key(Backend::CPU, DataLayout::ALL_LAYOUT, dtype);
  const Kernel& kernel = KernelFactory::Instance().SelectKernel(op.kernel_name, key);
  need(kernel.IsValid() && kernel.GetKernelRegisteredType() == KernelRegisteredType::FUNCTION,
       " does not exist for ", dtype);
  for (const Extras::Entry& entry : call.options.extras) {
    need(!ChangesResult(entry), " does not implement ", entry);
  }

  const auto fits = [&](bool holds) { need(holds, " takes other arguments than our spec"); };
  const KernelArgsDef& wanted = kernel.args_def();
  KernelContext context(&CallContext::ForThisThread());
  size_t inputs = 0, attributes = 0;
  for (int index : params) {
    const ArgKind kind = op.args[index].kind;
    if (kind == ArgKind::kAttribute) {
      fits(attributes < wanted.attribute_defs().size());
      auto value = Converted(call, index, wanted.attribute_defs()[attributes++].type_index);
      fits(value.has_value());
      context.EmplaceBackAttr(std::move(*value));
      continue;
    }
    fits(inputs < wanted.input_defs().size());
    const std::type_index type = wanted.input_defs()[inputs++].type_index;
    const TensorPointers members = call.tensors(index);
    if (kind == ArgKind::kTensorList) {
      fits(type == typeid(TensorPointers));
      context.EmplaceBackInputs({members.begin(), members.end()});
    } else {
      fits(type == typeid(optional<DenseTensor>) ||
           (type == typeid(DenseTensor) && members.size()));
      context.EmplaceBackInput(members.empty() ? nullptr : members[0]);
    }
  }
  fits(inputs == wanted.input_defs().size() && attributes == wanted.attribute_defs().size() &&
       op.outputs.size() == wanted.output_defs().size());
  for (size_t i = 0; i < op.outputs.size(); ++i) {
    if (op.outputs[i].is_list) {
      const std::vector<DenseTensor*> members = call.ListOutput(i);
      context.EmplaceBackOutputs({members.begin(), members.end()});
    } else {
      context.EmplaceBackOutput(call.outputs[i]);
    }
  }
  kernel(&context);
}

}  // namespace phi::inline rt

#pragma pop_macro("Attribute")
#pragma pop_macro("MetaTensor")
