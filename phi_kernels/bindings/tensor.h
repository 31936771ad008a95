#pragma once

#include <pybind11/pybind11.h>

#include "bindings/tensor_object.h"

namespace phi::python {

// phi.Tensor and phi.constant. The operators must be in `module` already.
void BindTensor(pybind11::module_& module);

}  // namespace phi::python
