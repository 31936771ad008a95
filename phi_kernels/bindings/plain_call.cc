// Calls for another framework, which keeps its own record of them.
#include <pybind11/stl.h>

#include "bindings/function.h"
#include "phi/core/registry.h"

namespace py = pybind11;

namespace phi::python {
namespace {

// Returns every output, the intermediate ones too. `extras` go by their own names, not by aliases.
py::list CallPlainly(const std::string& name, const py::tuple& args, const py::dict& extras) {
  ParsedCall parsed = ParseCall(Registry::Current().GetOperator(name), args, extras);
  for (const Extras::Entry& entry : parsed.options.extras) {
    if (!ChangesResult(entry) || extras.contains(entry.info->name)) continue;
    Throw(ErrorCode::kUnsupported, name, ": a scope sets ", entry,
          ", which changes the result, and another framework's gradient would not know of it");
  }
  Call call = parsed.Boxed();
  RunCall(call);
  py::list outputs;
  for (size_t i = 0; i < parsed.outputs.size(); ++i) outputs.append(OutputToPython(call, i));
  return outputs;
}

}  // namespace

PHI_BINDINGS(module) {
  module.def("call_plainly", CallPlainly);
  module.def("spatial_rank", [](const std::string& name) {
    return Registry::Current().GetOperator(name).spatial_rank;
  });
}

}  // namespace phi::python
