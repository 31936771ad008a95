// The quick way in and out of a phi.Tensor.
#pragma once

#include <pybind11/pybind11.h>

#include "phi/core/dense_tensor.h"

namespace phi::python {

// For the class's py::custom_type_setup.
void SetUpTensorType(PyHeapTypeObject* heap_type);

bool IsTensor(PyObject* value);
pybind11::object NewTensor(DenseTensor&& tensor);
// `value` must be a phi.Tensor.
const DenseTensor& TensorOf(PyObject* value);

}  // namespace phi::python
