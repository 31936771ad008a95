#include <pybind11/stl.h>

#include "bindings/function.h"
#include "phi/core/registry.h"

namespace py = pybind11;

namespace phi::python {

PHI_BINDINGS(module) {
  module.def("load_plugin", LoadPlugin);
  module.def("publish_operator", [](const std::string& name, py::handle scope) {
    PublishOperator(Registry::Current().GetOperator(name), scope);
  });
  module.attr("ABI") = PHI_ABI_VERSION;
}

}  // namespace phi::python
