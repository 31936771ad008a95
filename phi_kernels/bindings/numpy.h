// Tensors as NumPy arrays and back, without a copy wherever that is possible.
#pragma once

#include <pybind11/numpy.h>

#include "bindings/convert.h"

namespace phi::python {

// UNDEFINED for a dtype that we lack.
DataType FromNumpy(const pybind11::dtype& dtype);
pybind11::dtype ToNumpy(DataType dtype);

DenseTensor FromNumpy(const pybind11::array& array, const Source& source);
pybind11::array ToNumpy(const DenseTensor& tensor);

}  // namespace phi::python
