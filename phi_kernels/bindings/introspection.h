#pragma once

#include <pybind11/pybind11.h>

namespace phi::python {

// The registry, traces and caches as plain data. The Python package gives them their classes.
void BindIntrospection(pybind11::module_& module);

}  // namespace phi::python
