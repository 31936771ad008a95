// Tensors in a GPU's memory. Nothing here needs CUDA until a caller asks for it.
#pragma once

#include <pybind11/pybind11.h>

#include "bindings/convert.h"
#include "phi/core/device.h"

namespace phi::python {

inline bool IsOnDevice(const DenseTensor& tensor) { return tensor.place() != CPUPlace(); }

// Loads the cuda backend if that has not happened yet. Throws with what is missing.
Device& LoadGpu();
// Reads "cpu", "cuda" or "cuda:0".
Place PlaceNamed(pybind11::handle name, const Source& source);
// ToPlace, without the GIL.
DenseTensor MoveTo(const DenseTensor& tensor, Place place);

pybind11::dict CudaArrayInterface(const DenseTensor& tensor);
void BindDevice(pybind11::module_& module);

}  // namespace phi::python
