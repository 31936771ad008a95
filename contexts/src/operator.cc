#include "phi/core/operator.h"

#include "phi/core/call.h"

namespace phi::inline rt {
namespace {

ArgKind KindOf(const ArgValue& value) {
  if (std::holds_alternative<DenseTensor>(value)) return ArgKind::kTensor;
  if (std::holds_alternative<optional<DenseTensor>>(value)) return ArgKind::kOptionalTensor;
  return std::holds_alternative<TensorList>(value) ? ArgKind::kTensorList : ArgKind::kAttribute;
}

}  // namespace

Operator::Arg::Arg(const char* name, const char* type, ArgValue&& value, unsigned flags)
    : name(name),
      type(type),
      value(std::move(value)),
      kind(KindOf(this->value)),
      is_optional(kind == ArgKind::kOptionalTensor || (flags & kOptional)),
      has_default(flags & kHasDefault),
      needs_data(!(flags & kNoNeedBuffer)),
      own_dtype(flags & kOwnDataType) {}
Operator::Arg::Arg(const Arg&) = default;
Operator::Arg::~Arg() = default;

Operator::Output::Output(const char* name, bool intermediate, bool is_list, bool is_optional,
                         int overwrites)
    : name(name),
      intermediate(intermediate),
      is_list(is_list),
      is_optional(is_optional),
      overwrites(overwrites) {}
Operator::Output::Output(const Output&) = default;
Operator::Output::~Output() = default;

const void* Box(const ArgValue& value) {
  if (const auto* list = std::get_if<TensorList>(&value)) {
    return static_cast<const std::vector<const DenseTensor*>*>(list);
  }
  return std::visit([](const auto& held) -> const void* { return &held; }, value);
}

const void* BoxOptionalList(const optional<std::vector<const DenseTensor*>>& list) {
  static const std::vector<const DenseTensor*> absent;
  return list ? &*list : &absent;
}

ArgValue CopyArgument(const Call& call, size_t index) {
  const auto copy = [&]<typename T>(const T&) {
    if constexpr (std::is_same_v<T, TensorList>) {
      std::vector<DenseTensor> tensors;
      for (const DenseTensor* tensor : call.tensors(index)) tensors.push_back(*tensor);
      return ArgValue(TensorList(std::move(tensors)));
    } else {
      return ArgValue(std::in_place_type<T>, call.arg<T>(index));
    }
  };
  return std::visit(copy, call.op.args[index].value);
}

}  // namespace phi::inline rt
