#pragma once

#include <pybind11/pybind11.h>

namespace phi::python {

// phi.Tensor and phi.constant. The operators must be in `module` already.
void BindTensor(pybind11::module_& module);
bool IsTensor(PyObject* value);

}  // namespace phi::python
