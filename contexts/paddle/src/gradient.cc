#include "owned_call.h"

namespace phi::inline rt {
namespace {

// Paddle gets a gradient for each input, or its carrier. That of a placeholder or an index is zero.
void WriteGradients(const GradientLink& link, const OwnedCall& forward, OwnedCall& gradient,
                    PaddleContext* context) {
  const std::vector<Operator::Arg>& args = link.forward.args;
  std::vector<std::string> names;
  for (const Operator::Arg& arg : args) {
    if (arg.kind != ArgKind::kAttribute) names.push_back(arg.name);
  }
  const size_t own = names.size();
  for (const ExtraInfo* extra : link.forward.extras) {
    if (extra->is_input()) names.push_back(extra->name);
  }
  for (size_t i = 0; i < forward.forms.size(); ++i) {
    const bool is_list = i < own && IsList(args[i]), is_wanted = std::isupper(forward.forms[i]);
    const auto found = std::ranges::find(link.targets, i < own ? static_cast<int>(i) : -2);
    Slot results;
    if (found != link.targets.end()) results = gradient.TakeOutput(found - link.targets.begin());
    const Slot inputs = ReadOperand(link.forward, context, i);
    if (results.empty() && is_wanted && IsFloating(inputs[0].dtype())) {
      Throw(ErrorCode::kUnsupported, "it gives no gradient for ", names[i],
            "; set stop_gradient on that tensor");
    }
    if (results.empty() || (is_list && !is_wanted)) {
      results = {Zeros(std::as_const(ReadRequiredInput(context, i)[0]))};
    } else {
      if (FormOf(forward.forms[i]) == Form::kZeroDim) results[0] = results[0].Reshaped({1});
      const auto same = [](const DenseTensor& a, const DenseTensor& b) {
        return MetaTensor(a) == b;
      };
      PHI_CHECK(std::ranges::equal(results, inputs, same), "the gradient of ", names[i],
                " has another shape or dtype than ", names[i]);
      if (is_list) results = {Pack(results)[0]};
    }
    WriteOutput(context, i, std::move(results));
  }
}

}  // namespace

void RunGradient(const GradientLink& link, PaddleContext* context) {
  const Operator& op = link.gradient;
  AsPaddleErrors(op.name, [&] {
    OwnedCall forward(link.forward, TextsOf(context->Attrs()),
                      [&](size_t index) { return ReadOperand(link.forward, context, index); });
    forward.Infer();

    OwnedCall owned(op);
    size_t slot = forward.forms.size() + std::ranges::count_if(link.forward.args, IsList);
    for (size_t i = 0; i < op.args.size(); ++i) {
      const auto [source, index] = link.args[i];
      if (source == GradientLink::kDefault) {
        owned.SetAttribute(i, op.args[i].parse(kNotGiven));
      } else if (op.args[i].kind == ArgKind::kAttribute) {
        owned.SetAttribute(i, forward.attribute(index));
      } else if (source == GradientLink::kForwardArg) {
        owned.SetInput(i, forward.input(index));
      } else {
        Slot tensors = ReadInput(context, slot++), like;
        for (const DenseTensor* meta : forward.Output(index)) like.push_back(*meta);
        const bool is_list = link.forward.outputs[index].is_list;
        const bool is_optional = op.args[i].kind == ArgKind::kOptionalTensor;
        if (!is_list && (like.empty() || (tensors.empty() && is_optional))) {
          owned.SetInput(i, std::nullopt);
          continue;
        }
        if (tensors.empty()) {
          for (const DenseTensor& meta : like) tensors.push_back(Zeros(meta));
        } else if (is_list) {
          tensors = Unpack(tensors[0], like);
        }
        owned.SetInput(i, std::move(tensors));
      }
    }
    for (const Extras::Entry& entry : forward.call.options.extras) {
      if (std::ranges::count(op.extras, entry.info)) {
        owned.call.options.extras.Set(*entry.info, entry.value);
      } else if (ChangesResult(entry)) {
        Throw(ErrorCode::kUnsupported, "it does not list the extra ", entry.info->name,
              ", which changed the forward result");
      }
    }
    std::vector<bool> unwanted;
    for (int target : link.targets) unwanted.push_back(target >= 0 && !forward.input(target));
    owned.Infer(unwanted);
    Execute(owned.call);

    WriteGradients(link, forward, owned, context);
  });
}

void RefuseSecondGradient(PaddleContext*) {
  AsPaddleErrors("a plug-in's operator", [] {
    Throw(ErrorCode::kUnsupported, "its gradient cannot be differentiated again in Paddle");
  });
}

}  // namespace phi::inline rt
