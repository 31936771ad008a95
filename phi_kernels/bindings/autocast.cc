// Casts the inputs of a call as yaml/autocast.yaml says.
#include <list>
#include <unordered_map>

#include "bindings/function.h"
#include "bindings/training.h"
#include "phi/core/registry.h"

namespace phi::python {
namespace {

enum class Rule { kWidest, kLow, kFloat32, kKeep };

std::unordered_map<const Operator*, Rule>& Rules() {
  static auto* rules = new std::unordered_map<const Operator*, Rule>;
  return *rules;
}

bool IsCastable(DataType dtype) { return IsFloating(dtype) && dtype != DataType::FLOAT64; }

// UNDEFINED if the inputs stay as they are.
DataType TargetOf(const Call& call, DataType low) {
  const auto found = Rules().find(&call.op);
  const Rule rule = found == Rules().end() ? Rule::kWidest : found->second;
  if (rule == Rule::kKeep) return DataType::UNDEFINED;
  DataType common = DataType::UNDEFINED;
  bool is_quantized = false;
  call.ForEachInput([&](auto&, const DenseTensor& input) {
    const DataType dtype = input.dtype();
    is_quantized |= dtype == DataType::INT8 || dtype == DataType::UINT8;
    if (!IsCastable(dtype)) return;
    common = common == DataType::UNDEFINED || common == dtype ? dtype : DataType::FLOAT32;
  });
  if (rule == Rule::kLow) return is_quantized ? DataType::UNDEFINED : low;
  return rule == Rule::kFloat32 ? DataType::FLOAT32 : common;
}

// A call like any other, so that tapes and captures see it.
DenseTensor Cast(const DenseTensor& x, DataType dtype, const CallOptions& like, bool records) {
  static const Operator& cast = Registry::Current().GetOperator("cast");
  const void* const args[] = {&x, &dtype};
  DenseTensor out;
  DenseTensor* const outputs[] = {&out};
  Call call{cast, args, outputs, {}};
  call.options.backend = like.backend;
  RunRecorded(call, records);
  return out;
}

}  // namespace

void RunInTrainingMode(Call& call) {
  const auto [low, records] = ResolveTrainingScopes();
  const DataType target = low == DataType::UNDEFINED ? low : TargetOf(call, low);
  if (target == DataType::UNDEFINED) return RunRecorded(call, records);

  const auto differs = [&](const DenseTensor& x) {
    return IsCastable(x.dtype()) && x.dtype() != target;
  };
  const auto cast = [&, records = records](const DenseTensor& x) {
    return differs(x) ? Cast(x, target, call.options, records) : x;
  };
  const void* args[kMostArguments];
  std::list<ArgValue> casts;
  for (size_t i = 0; i < call.op.args.size(); ++i) {
    args[i] = call.args[i];
    const ArgKind kind = call.op.args[i].kind;
    if (kind == ArgKind::kTensorList) {
      std::vector<DenseTensor> members;
      for (const DenseTensor* member : call.tensors(i)) members.push_back(cast(*member));
      args[i] = Box(casts.emplace_back(TensorList(std::move(members))));
    } else if (const DenseTensor* input = call.tensor(i); input && differs(*input)) {
      args[i] =
          Box(kind == ArgKind::kTensor ? casts.emplace_back(cast(*input))
                                       : casts.emplace_back(optional<DenseTensor>(cast(*input))));
    }
  }
  Call converted{call.op, args, call.outputs, call.options, call.list_outputs};
  for (auto& [info, value] : converted.options.extras) {
    if (auto* input = std::get_if<DenseTensor>(&value)) *input = cast(*input);
  }
  RunRecorded(converted, records);
}

PHI_BINDINGS(module) {
  module.def("set_autocast_rule", [](const std::string& op, const std::string& rule) {
    Rules()[&Registry::Current().GetOperator(op)] = rule == "low"       ? Rule::kLow
                                                    : rule == "float32" ? Rule::kFloat32
                                                                        : Rule::kKeep;
  });
}

}  // namespace phi::python
