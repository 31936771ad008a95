#pragma once

#include <cctype>

#include "crossing.h"

namespace phi::inline rt {

inline Form FormOf(char letter) { return static_cast<Form>(std::tolower(letter)); }

inline size_t CountAttributes(const Operator& op) {
  return std::ranges::count(op.args, ArgKind::kAttribute, &Operator::Arg::kind) +
         std::ranges::count(op.extras, false, &ExtraInfo::is_input);
}

inline bool IsList(const Operator::Arg& arg) {
  return arg.kind == ArgKind::kTensorList || arg.kind == ArgKind::kOptionalTensorList;
}

// The operator's input `index`. A list's place is its carrier's, and the lists come last.
inline Slot ReadOperand(const Operator& op, PaddleContext* context, size_t index) {
  if (index >= op.args.size() || !IsList(op.args[index])) return ReadRequiredInput(context, index);
  const size_t inputs = op.args.size() + op.extras.size() - CountAttributes(op);
  return ReadRequiredInput(context, inputs + std::count_if(&op.args[0], &op.args[index], IsList));
}

// The arguments and outputs of one call, which it owns.
class OwnedCall {
 public:
  explicit OwnedCall(const Operator& op)
      : values_(op.args.size()),
        args_(op.args.size()),
        inputs_(op.args.size()),
        singles_(op.outputs.size()),
        wanted_(op.outputs.size()),
        lists_(op.outputs.size()),
        call{op, args_.data(), wanted_.data(), {}, lists_.data()} {}
  OwnedCall(const OwnedCall&) = delete;

  // From the inputs and attributes of the custom operator. `read(index)` gives an input.
  OwnedCall(const Operator& op, const std::vector<std::string_view>& texts, const auto& read)
      : OwnedCall(op) {
    size_t input = 0, text = 0;
    forms = texts.at(CountAttributes(op));
    in_place = texts.at(CountAttributes(op) + 1);
    const auto next_input = [&]() -> std::optional<Slot> {
      const Form form = FormOf(forms.at(input++));
      if (form == Form::kAbsent) return std::nullopt;
      Slot tensors = form == Form::kEmptyList ? Slot() : read(input - 1);
      if (form == Form::kZeroDim) tensors[0] = tensors[0].Reshaped(DDim());
      return tensors;
    };
    for (size_t i = 0; i < op.args.size(); ++i) {
      if (op.args[i].kind == ArgKind::kAttribute) {
        Naming(op.args[i].name, [&] { SetAttribute(i, op.args[i].parse(texts[text++])); });
      } else {
        SetInput(i, next_input());
      }
    }
    for (const ExtraInfo* extra : op.extras) {
      if (!extra->is_input()) {
        SetExtra(*extra, texts[text++]);
      } else if (const std::optional<Slot> tensors = next_input()) {
        call.options.extras.Set(*extra, tensors->at(0));
      }
    }
  }

  void SetAttribute(size_t index, std::shared_ptr<const void> value) {
    args_[index] = (values_[index] = std::move(value)).get();
  }
  const std::shared_ptr<const void>& attribute(size_t index) const { return values_[index]; }

  void SetInput(size_t index, std::optional<Slot> tensors) {
    const Operator::Arg& arg = call.op.args[index];
    PHI_CHECK(
        tensors || arg.kind == ArgKind::kOptionalTensor || arg.kind == ArgKind::kOptionalTensorList,
        arg.name, " is absent, and is not optional");
    const std::optional<Slot>& kept = inputs_[index] = std::move(tensors);
    TensorPointers pointers;
    for (size_t i = 0; kept && i < kept->size(); ++i) pointers.push_back(&(*kept)[i]);
    const auto keep = [&]<typename T>(T value) {
      SetAttribute(index, std::make_shared<T>(std::move(value)));
    };
    if (arg.kind == ArgKind::kTensor) keep(kept->at(0));
    if (arg.kind == ArgKind::kTensorList) keep(pointers);
    if (arg.kind == ArgKind::kOptionalTensor) {
      keep(kept ? optional<DenseTensor>(kept->at(0)) : optional<DenseTensor>());
    }
    if (arg.kind == ArgKind::kOptionalTensorList) {
      keep(kept ? optional<TensorPointers>(pointers) : optional<TensorPointers>());
    }
  }
  const std::optional<Slot>& input(size_t index) const { return inputs_[index]; }

  // An output is wanted unless it is the gradient of an absent input, or would overwrite one.
  std::vector<std::string> Infer(const std::vector<bool>& unwanted = {}) {
    for (size_t i = 0; i < singles_.size(); ++i) {
      const Operator::Output& output = call.op.outputs[i];
      bool is_wanted = !output.is_list && (unwanted.empty() || !unwanted[i]);
      for (int source : {output.gradient_of, output.overwrites}) {
        is_wanted &= source < 0 || inputs_[source].has_value();
      }
      wanted_[i] = is_wanted ? &singles_[i] : nullptr;
    }
    return InferOutputs(call);
  }

  // None for an output that the call does not have.
  std::vector<DenseTensor*> Output(size_t index) {
    if (call.op.outputs[index].is_list) return call.ListOutput(index);
    if (!wanted_[index] || singles_[index].dtype() == DataType::UNDEFINED) return {};
    return {&singles_[index]};
  }

  Slot TakeOutput(size_t index) {
    Slot tensors;
    for (DenseTensor* tensor : Output(index)) tensors.push_back(std::exchange(*tensor, {}));
    return tensors;
  }

 private:
  static void Naming(std::string_view name, const auto& step) {
    try {
      step();
    } catch (const Error& error) {
      Throw(error.code(), name, ": ", error.what());
    }
  }

  void SetExtra(const ExtraInfo& extra, std::string_view text) {
    if (text == kNotGiven) return;
    Attribute value = extra.default_value;
    Naming(extra.name, [&] {
      const auto parse = [&]<typename T>(T& held) {
        if constexpr (!std::is_same_v<T, DenseTensor>) Parse(text, &(held = T{}));
      };
      std::visit(parse, value);
    });
    call.options.extras.Set(extra, std::move(value));
  }

  std::vector<std::shared_ptr<const void>> values_;
  std::vector<const void*> args_;
  std::vector<std::optional<Slot>> inputs_;
  std::vector<DenseTensor> singles_;
  std::vector<DenseTensor*> wanted_;
  std::vector<Slot> lists_;

 public:
  Call call;
  std::string_view forms, in_place;
};

}  // namespace phi::inline rt
