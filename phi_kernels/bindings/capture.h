// Captured tensors: those whose values depend on the inputs of a function that phi.capture records.
#pragma once

#include <pybind11/pybind11.h>

#include "bindings/training.h"

namespace phi::python {

// Also after its capture has ended, and under any tapes.
bool IsCaptured(const DenseTensor& tensor);

// A captured tensor has no NumPy array. This CapturedArray answers in its place, and records or
// refuses whatever is asked of it.
pybind11::object CapturedArrayOf(const DenseTensor& tensor);
bool IsCapturedArray(pybind11::handle value);

// Records and runs the call, if one of its inputs is captured.
bool RunIfCaptured(Call& call);
bool IsCapturing();
// The result of a vectorcall that has a dynamic size among its arguments. Null if it has none.
pybind11::object CallWithSizes(const Operator& op, PyObject* const* args, Py_ssize_t count,
                               PyObject* names);

// Throws if `how` would take the tensor's values out of a capture's sight.
void RefuseIfCaptured(const DenseTensor& tensor, const char* how);

// For each way in which values leave a tensor other than through an operator.
inline void RefuseIfRecorded(const DenseTensor& tensor, const char* how) {
  RefuseIfCaptured(tensor, how);
  RefuseIfTracked(tensor, how);
}

}  // namespace phi::python
