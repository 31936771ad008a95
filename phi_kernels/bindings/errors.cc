#include "bindings/errors.h"

#include <pybind11/pybind11.h>

#include "bindings/function.h"
#include "phi/core/error.h"
#include "phi/core/warnings.h"

namespace py = pybind11;

namespace phi::python {
namespace {

constexpr size_t kLongestQuote = 80;

void Raise(ErrorCode code, std::string_view message) {
  constexpr const char* kClasses[] = {"ArgumentValueError", "ArgumentTypeError", "UnsupportedError",
                                      "OutOfMemoryError",   "PluginError",       "KernelError"};
  try {
    const py::object type =
        py::module_::import("phi_kernels.errors").attr(kClasses[static_cast<int>(code)]);
    const auto text = py::reinterpret_steal<py::object>(
        PyUnicode_DecodeUTF8(message.data(), message.size(), "replace"));
    if (text) PyErr_SetObject(type.ptr(), text.ptr());
  } catch (py::error_already_set& error) {
    error.restore();
  }
}

// Takes over `text`, which is null if making it failed.
std::string Shortened(PyObject* text) {
  const auto owned = py::reinterpret_steal<py::object>(text);
  const auto bytes = py::reinterpret_steal<py::object>(
      text ? PyUnicode_AsEncodedString(text, "utf-8", "backslashreplace") : nullptr);
  if (!bytes) {
    PyErr_Clear();
    return "?";
  }
  std::string whole = PyBytes_AS_STRING(bytes.ptr());
  std::ranges::replace(whole, '\n', ' ');
  return whole.size() > kLongestQuote ? whole.substr(0, kLongestQuote) + "..." : whole;
}

// A kernel may not wait for the GIL, so Python is asked to warn as soon as it can.
void WarnSoon(const std::string& message) {
  const auto warn = [](void* text) {
    const std::unique_ptr<std::string> owned(static_cast<std::string*>(text));
    return PyErr_WarnFormat(PyExc_UserWarning, 1, "%s", owned->c_str());
  };
  auto text = std::make_unique<std::string>(message);
  if (Py_AddPendingCall(warn, text.get()) == 0) text.release();
}

}  // namespace

PHI_BINDINGS(/*module*/) { SetWarningHandler(WarnSoon); }

PyObject* RaiseCurrentException() {
  try {
    throw;
  } catch (const Error& error) {
    Raise(error.code(), error.what());
  } catch (py::error_already_set& error) {
    error.restore();
  } catch (const py::builtin_exception& error) {
    error.set_error();
  } catch (const std::bad_alloc&) {
    Raise(ErrorCode::kOutOfMemory, "out of memory");
  } catch (const std::exception& error) {
    Raise(ErrorCode::kInternal, error.what());
  } catch (...) {
    Raise(ErrorCode::kInternal, "a kernel threw something that is not a std::exception");
  }
  return nullptr;
}

void Warn(PyObject* category, const std::string& message, int stack_level) {
  if (PyErr_WarnEx(category, message.c_str(), stack_level) < 0) throw py::error_already_set();
}

std::string Printable(PyObject* object) { return Shortened(PyObject_Str(object)); }
std::string ShortRepr(PyObject* object) { return Shortened(PyObject_Repr(object)); }

}  // namespace phi::python
