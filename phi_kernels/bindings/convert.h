// From Python objects to the types of arguments and extras, and back.
#pragma once

#include <pybind11/pybind11.h>

#include <string>
#include <string_view>

#include "phi/core/call.h"

namespace phi::python {

// Where a value came from.
struct Source {
  std::string_view function, name;
  // How many values a lone number stands for, where a list is wanted.
  int list_size = 1;
  // The call's tensor arguments. Python numbers and lists take the dtype of the first array there.
  PyObject* const* inputs = nullptr;
  size_t input_count = 0;

  [[noreturn]] void Refuse(ErrorCode code, PyObject* value, std::string_view expected) const;
};

// Defined for each type that a spec's argument can have. An optional takes null and None.
template <typename T>
T FromPython(PyObject* value, const Source& source);
template <>
DenseTensor FromPython(PyObject* value, const Source& source);

// A DataType or a Place becomes its name, or None.
pybind11::object ToPython(const ArgValue& value);
pybind11::object ToPython(const Attribute& value);
// Moves it out of the call. An absent one is None.
pybind11::object OutputToPython(const Call& call, size_t index);

// A new reference that is never given up.
PyObject* Intern(const std::string& name);

}  // namespace phi::python
