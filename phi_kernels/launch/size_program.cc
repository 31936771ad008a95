#include "launch/size_program.h"

#include <pybind11/stl.h>

#include <map>

#include "phi/core/dispatch.h"
#include "phi/core/registry.h"

namespace py = pybind11;

namespace phi::programs {

std::vector<SizedAttribute> ParseSizedAttributes(const Operator& op, const py::dict& arguments,
                                                 py::handle described) {
  std::vector<SizedAttribute> attributes;
  for (const py::handle item : described) {
    const auto [name, element, size] = item.cast<std::tuple<std::string, int, int>>();
    const auto found = std::ranges::find(op.args, name, &Operator::Arg::name);
    PHI_CHECK(found != op.args.end(), op.name, " has no argument ", name);
    const int argument = static_cast<int>(found - op.args.begin());
    attributes.push_back({argument, element, size});
    for (const auto [source, target] : op.default_from) {
      if (source == argument && !py::bool_(arguments.attr("get")(op.args[target].name))) {
        attributes.push_back({target, element, size});
      }
    }
  }
  return attributes;
}

SizeProgram::Inference::Inference(const py::tuple& instruction)
    : call(python::ParseCall(Registry::Current().GetOperator(instruction[1].cast<std::string>()),
                             py::tuple(), instruction[2])),
      attributes(ParseSizedAttributes(call.op, instruction[2], instruction[3])),
      ranks(instruction[5].cast<std::vector<int>>()) {
  std::vector<std::string> names;
  call.Boxed().ForEachInput([&](const std::string& name, auto&) { names.push_back(name); });
  for (const py::handle item : instruction[4]) {
    const auto [name, member, axis, size] = item.cast<std::tuple<std::string, int, int, int>>();
    const auto first = std::ranges::find(names, name);
    PHI_CHECK(first != names.end(), call.op.name, " has no input ", name);
    axes.push_back({static_cast<int>(first - names.begin()) + member, axis, size});
  }
}

bool SizeProgram::Inference::Run(Sizes& sizes) try {
  for (const SizedAttribute& attribute : attributes) attribute.Set(call.args, sizes);
  Call boxed = call.Boxed();
  int position = 0;
  boxed.ForEachInput([&](auto&, const DenseTensor& input) {
    DDim dims = input.dims();
    for (const SizedAxis& sized : axes) {
      if (sized.input == position) dims[sized.axis] = sizes[sized.size];
    }
    ++position;
    // `call` owns it.
    const_cast<DenseTensor&>(input) = DenseTensor(MetaTensor(input.dtype(), dims));
  });
  for (std::vector<DenseTensor>& members : call.list_outputs) members.clear();
  InferMeta(boxed);
  std::vector<int> found;
  boxed.ForEachOutput([&](auto&, const MetaTensor& out) {
    found.push_back(out.rank());
    sizes.insert(sizes.end(), out.dims().begin(), out.dims().end());
  });
  return found == ranks;
} catch (const Error&) {
  return false;
}

SizeProgram::SizeProgram(const py::list& instructions) {
  using enum Opcode;
  static const std::map<std::string, Opcode> kOpcodes = {
      {"constant", kConstant},  {"input", kInput},
      {"infer", kInfer},        {"add", kAdd},
      {"subtract", kSubtract},  {"multiply", kMultiply},
      {"divide", kFloorDivide}, {"minimum", kMinimum},
      {"maximum", kMaximum},    {"remainder", kRemainder},
      {"equal", kEqual},        {"unequal", kUnequal},
      {"less", kLess},          {"not less", kNotLess}};
  for (const py::handle item : instructions) {
    const auto instruction = item.cast<py::tuple>();
    const Opcode opcode = kOpcodes.at(instruction[0].cast<std::string>());
    if (opcode == kInfer) {
      instructions_.push_back({opcode, std::ssize(inferences_), 0});
      inferences_.emplace_back(instruction);
    } else {
      const int64_t b = instruction.size() > 2 ? instruction[2].cast<int64_t>() : 0;
      instructions_.push_back({opcode, instruction[1].cast<int64_t>(), b});
    }
  }
}

std::optional<Sizes> SizeProgram::Evaluate(const std::vector<int64_t>& inputs) {
  Sizes sizes;
  for (const auto [opcode, a, b] : instructions_) {
    if (opcode == Opcode::kConstant) {
      sizes.push_back(a);
    } else if (opcode == Opcode::kInput) {
      if (a >= std::ssize(inputs)) return std::nullopt;
      sizes.push_back(inputs[a]);
    } else if (opcode == Opcode::kInfer ? !inferences_[a].Run(sizes)
                                        : !Compute(opcode, sizes[a], sizes[b], sizes)) {
      return std::nullopt;
    }
  }
  return sizes;
}

bool SizeProgram::Compute(Opcode opcode, int64_t a, int64_t b, Sizes& sizes) {
  switch (opcode) {
    case Opcode::kAdd:
      return !__builtin_add_overflow(a, b, &sizes.emplace_back());
    case Opcode::kSubtract:
      return !__builtin_sub_overflow(a, b, &sizes.emplace_back());
    case Opcode::kMultiply:
      return !__builtin_mul_overflow(a, b, &sizes.emplace_back());
    case Opcode::kFloorDivide:
    case Opcode::kRemainder: {
      if (b == 0 || a == std::numeric_limits<int64_t>::min()) return false;
      // As in Python, the quotient is rounded down.
      const bool borrows = a % b != 0 && (a < 0) != (b < 0);
      sizes.push_back(opcode == Opcode::kFloorDivide ? a / b - borrows : a % b + borrows * b);
      return true;
    }
    case Opcode::kMinimum:
    case Opcode::kMaximum:
      sizes.push_back(opcode == Opcode::kMinimum ? std::min(a, b) : std::max(a, b));
      return true;
    case Opcode::kEqual:
    case Opcode::kUnequal:
      return (a == b) == (opcode == Opcode::kEqual);
    default:
      return (a < b) == (opcode == Opcode::kLess);
  }
}

}  // namespace phi::programs
