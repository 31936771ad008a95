#pragma once

#include <Python.h>

#include <string>

namespace phi::python {

// In a catch block: sets the Python exception that fits, and returns null.
PyObject* RaiseCurrentException();

// Throws if the user's filters turn the warning into an error. Level 1 blames our caller.
void Warn(PyObject* category, const std::string& message, int stack_level = 1);

// str() or repr() of any object, cut short, for a message. These never fail.
std::string Printable(PyObject* object);
std::string ShortRepr(PyObject* object);

}  // namespace phi::python
