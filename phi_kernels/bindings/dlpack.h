// The DLPack protocol, for host and CUDA memory. NumPy's own cannot carry bfloat16.
#pragma once

#include <pybind11/pybind11.h>

#include "bindings/convert.h"

namespace phi::python {

DenseTensor FromDLPack(pybind11::handle producer, const Source& source);

// Tensor.__dlpack__ and Tensor.__dlpack_device__.
pybind11::object ToDLPack(const DenseTensor& tensor, pybind11::handle stream,
                          pybind11::handle max_version, pybind11::handle device,
                          pybind11::handle copy);
pybind11::tuple DLPackDevice(const DenseTensor& tensor);

}  // namespace phi::python
