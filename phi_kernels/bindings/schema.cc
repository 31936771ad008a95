// What an operator takes and gives, without running it.
#include "bindings/capture.h"
#include "bindings/function.h"
#include "bindings/introspection.h"
#include "phi/core/dispatch.h"

namespace py = pybind11;
using namespace py::literals;

namespace phi::python {
namespace {

py::dict Schema(py::handle name) {
  const Operator& op = OperatorNamed(name);
  py::list args, outputs, extras;
  py::dict overwrites;
  for (const Operator::Arg& arg : op.args) {
    args.append(py::make_tuple(arg.name, arg.type, arg.is_optional,
                               arg.has_default ? ToPython(arg.value) : py::none(), arg.needs_data,
                               arg.has_default, arg.own_dtype));
  }
  for (const Operator::Output& output : op.outputs) {
    outputs.append(py::make_tuple(output.name, output.is_list, output.intermediate));
    if (output.overwrites >= 0) overwrites[py::str(output.name)] = op.args[output.overwrites].name;
  }
  for (const ExtraInfo* extra : op.extras) extras.append(extra->name);
  return py::dict("name"_a = op.name, "args"_a = args, "outputs"_a = outputs, "extras"_a = extras,
                  "forward"_a = op.forward, "backward"_a = op.backward,
                  "is_gradient"_a = op.is_gradient, "dtype_arg"_a = op.dtype_arg,
                  "tags"_a = op.tags, "overwrites"_a = overwrites,
                  "works_in_place"_a = op.works_in_place);
}

// Each name under which the operator takes an extra, with its type as the YAML spells it.
py::dict ExtraTypes(py::handle name) {
  static constexpr const char* kTypes[] = {"bool",    "int",      "int64_t", "float",
                                           "double",  "str",      "int[]",   "int64_t[]",
                                           "float[]", "double[]", "Tensor"};
  static_assert(std::size(kTypes) == std::variant_size_v<Attribute>);
  py::dict types;
  for (const ExtraInfo* extra : OperatorNamed(name).extras) {
    const char* type = kTypes[extra->default_value.index()];
    types[py::str(extra->name)] = type;
    for (const auto& alias : extra->aliases) types[py::str(alias)] = type;
    for (const auto& flag : extra->flag_aliases) types[py::str(flag.name)] = "bool";
  }
  return types;
}

py::tuple Describe(const MetaTensor& meta) {
  py::tuple shape(meta.rank());
  for (int i = 0; i < meta.rank(); ++i) shape[i] = meta.dims()[i];
  return py::make_tuple(shape, NameOf(meta.dtype()));
}

py::list Infer(py::handle name, const py::tuple& args, const py::dict& kwargs) {
  ParsedCall parsed = ParseCall(OperatorNamed(name), args, kwargs);
  Call call = parsed.Boxed();
  call.ForEachInput([](auto&, const DenseTensor& input) {
    if (IsCaptured(input)) CapturedArrayOf(input).attr("fixed_shape")();
  });
  InferMeta(call);
  py::list metas;
  for (size_t i = 0; i < parsed.outputs.size(); ++i) {
    py::list members;
    for (const DenseTensor& member : parsed.list_outputs[i]) members.append(Describe(member));
    const DenseTensor* out = call.PresentOutput(i);
    metas.append(!call.outputs[i] ? py::object(members)
                 : out            ? py::object(Describe(*out))
                                  : py::none());
  }
  return metas;
}

// InferMeta's errors alone. It tells nothing of sizes, so it takes any captured tensor.
void CheckCall(py::handle name, const py::dict& arguments) {
  ParsedCall parsed = ParseCall(OperatorNamed(name), py::tuple(), arguments);
  Call call = parsed.Boxed();
  InferMeta(call);
}

// A tensor without data, which only InferMeta may see.
DenseTensor Shaped(py::handle shape, py::handle dtype) {
  DDim dims;
  for (const int64_t size : FromPython<IntArray>(shape.ptr(), {"Meta", "shape"})) {
    dims.push_back(size);
  }
  return DenseTensor(MetaTensor(FromPython<DataType>(dtype.ptr(), {"Meta", "dtype"}), dims));
}

}  // namespace

PHI_BINDINGS(module) {
  module.def("schema", Schema);
  module.def("extra_types", ExtraTypes);
  module.def("infer_meta", Infer);
  module.def("check_call", CheckCall);
  module.def("tensor_without_data", Shaped);
}

}  // namespace phi::python
