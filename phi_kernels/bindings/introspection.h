#pragma once

#include <pybind11/pybind11.h>

#include "phi/core/operator.h"

namespace phi::python {

// The registry, traces and caches as plain data. The Python package gives them their classes.
const Operator& OperatorNamed(pybind11::handle name);

void BindIntrospection(pybind11::module_& module);

}  // namespace phi::python
