#include "bindings/convert.h"

#include <pybind11/numpy.h>
#include <pybind11/stl.h>

#include <cmath>
#include <limits>

#include "bindings/capture.h"
#include "bindings/device.h"
#include "bindings/errors.h"
#include "bindings/numpy.h"
#include "bindings/tensor_object.h"

namespace py = pybind11;

namespace phi::python {
namespace {

// Far above any real attribute; it refuses `range(10**12)` before it is built.
constexpr Py_ssize_t kLongestList = 1 << 20;

bool IsBool(PyObject* value) {
  if (PyBool_Check(value)) return true;
  const std::string_view type = Py_TYPE(value)->tp_name;
  return type == "numpy.bool" || type == "numpy.bool_";
}

// An attribute is a plain number, which neither a tape nor a capture follows.
void RefuseRecordedAttribute(PyObject* value, const Source& source) {
  if (!IsTensor(value)) [[likely]]
    return;
  RefuseIfCaptured(TensorOf(value), "an attribute");
  RefuseIfTracked(TensorOf(value),
                  StrCat(source.function, ": the attribute ", source.name).c_str());
}

// Nothing if `value` is not a number of that kind.
template <typename T>
std::optional<T> ToNumber(PyObject* value, PyObject* whole, const Source& source) {
  using Limits = std::numeric_limits<T>;
  if (!PyLong_CheckExact(value) && IsBool(value)) return std::nullopt;
  RefuseRecordedAttribute(value, source);
  bool fits;
  T number;
  if constexpr (std::is_integral_v<T>) {
    int overflow = 0;
    const long long wide = PyLong_AsLongLongAndOverflow(value, &overflow);
    fits = !overflow && wide >= Limits::min() && wide <= Limits::max();
    number = static_cast<T>(wide);
  } else {
    const double wide = PyFloat_AsDouble(value);
    fits = !std::isfinite(wide) || std::fabs(wide) <= Limits::max();
    number = fits ? static_cast<T>(wide) : 0;
  }
  if (PyErr_Occurred()) {
    if (!PyErr_ExceptionMatches(PyExc_Exception)) throw py::error_already_set();
    PyErr_Clear();
    return std::nullopt;
  }
  if (!fits) {
    source.Refuse(ErrorCode::kInvalidArgument, whole,
                  StrCat("numbers from ", Limits::lowest(), " to ", Limits::max()));
  }
  return number;
}

template <typename T>
T ToScalar(PyObject* value, const Source& source) {
  if (const auto number = ToNumber<T>(value, value, source)) return *number;
  source.Refuse(ErrorCode::kWrongType, value, std::is_integral_v<T> ? "an int" : "a number");
}

template <typename T>
std::vector<T> ToList(PyObject* value, const Source& source) {
  const char* expected =
      std::is_integral_v<T> ? "an int or a list of ints" : "a number or a list of numbers";
  RefuseRecordedAttribute(value, source);
  const bool is_text = PyUnicode_Check(value) || PyBytes_Check(value);
  const Py_ssize_t size = PySequence_Check(value) && !is_text ? PySequence_Size(value) : -1;
  if (size < 0) {
    PyErr_Clear();  // A 0-d array is a sequence without a length.
    const auto number = ToNumber<T>(value, value, source);
    if (!number) source.Refuse(ErrorCode::kWrongType, value, expected);
    return std::vector<T>(std::is_integral_v<T> ? source.list_size : 1, *number);
  }
  if (size > kLongestList) {
    source.Refuse(ErrorCode::kInvalidArgument, value, StrCat("at most ", kLongestList, " values"));
  }
  std::vector<T> list(size);
  for (Py_ssize_t i = 0; i < size; ++i) {
    const auto item = py::reinterpret_steal<py::object>(PySequence_GetItem(value, i));
    if (!item) PyErr_Clear();
    const auto number = item ? ToNumber<T>(item.ptr(), value, source) : std::nullopt;
    if (!number) source.Refuse(ErrorCode::kWrongType, value, expected);
    list[i] = *number;
  }
  return list;
}

py::object NumberOf(const Scalar& scalar) {
  if (scalar.dtype() == DataType::BOOL) return py::bool_(scalar.to<bool>());
  if (scalar.dtype() == DataType::INT64) return py::int_(scalar.to<int64_t>());
  return py::float_(scalar.to<double>());
}

}  // namespace

void Source::Refuse(ErrorCode code, PyObject* value, std::string_view expected) const {
  Throw(code, function, ": ", name, " is ", ShortRepr(value), "; expected ", expected);
}

py::object ToPython(const ArgValue& value) {
  const auto convert = []<typename T>(const T& held) -> py::object {
    if constexpr (std::is_same_v<T, optional<DenseTensor>>) {
      return held ? py::cast(*held) : py::none();
    } else if constexpr (std::is_same_v<T, TensorList>) {
      py::list tensors;
      for (const DenseTensor* tensor : held) tensors.append(py::cast(DenseTensor(*tensor)));
      return tensors;
    } else if constexpr (std::is_same_v<T, IntArray>) {
      return py::cast(held.GetData());
    } else if constexpr (std::is_same_v<T, Scalar>) {
      return NumberOf(held);
    } else if constexpr (std::is_same_v<T, std::vector<Scalar>>) {
      py::list numbers;
      for (const Scalar& member : held) numbers.append(NumberOf(member));
      return numbers;
    } else if constexpr (std::is_same_v<T, Place>) {
      if (held.type == AllocationType::UNDEFINED) return py::none();
      return py::str(StrCat(held));
    } else if constexpr (std::is_same_v<T, DataType>) {
      return held == DataType::UNDEFINED ? py::none() : py::object(py::str(NameOf(held)));
    } else {
      return py::cast(held);
    }
  };
  return std::visit(convert, value);
}

py::object ToPython(const Attribute& value) {
  return std::visit([](const auto& held) { return py::cast(held); }, value);
}

py::object OutputToPython(const Call& call, size_t index) {
  if (call.op.outputs[index].is_list) return py::cast(std::move(call.list_outputs[index]));
  DenseTensor* out = call.PresentOutput(index);
  return out ? NewTensor(std::move(*out)) : py::none();
}

PyObject* Intern(const std::string& name) {
  PyObject* interned = PyUnicode_InternFromString(name.c_str());
  if (!interned) throw py::error_already_set();
  return interned;
}

template <>
bool FromPython(PyObject* value, const Source& source) {
  if (IsBool(value)) return PyObject_IsTrue(value);
  const auto number = ToNumber<int64_t>(value, value, source);
  if (number != 0 && number != 1) source.Refuse(ErrorCode::kWrongType, value, "True or False");
  return number == 1;
}

#define PHI_NUMBER_CONVERSIONS(T)                                    \
  template <>                                                        \
  T FromPython(PyObject* value, const Source& source) {              \
    return ToScalar<T>(value, source);                               \
  }                                                                  \
  template <>                                                        \
  std::vector<T> FromPython(PyObject* value, const Source& source) { \
    return ToList<T>(value, source);                                 \
  }
PHI_NUMBER_CONVERSIONS(int)
PHI_NUMBER_CONVERSIONS(int64_t)
PHI_NUMBER_CONVERSIONS(float)
PHI_NUMBER_CONVERSIONS(double)

template <>
IntArray FromPython(PyObject* value, const Source& source) {
  return ToList<int64_t>(value, source);
}

template <>
std::string FromPython(PyObject* value, const Source& source) {
  if (!PyUnicode_Check(value)) source.Refuse(ErrorCode::kWrongType, value, "a str");
  Py_ssize_t size;
  const char* text = PyUnicode_AsUTF8AndSize(value, &size);
  if (!text || std::strlen(text) != static_cast<size_t>(size)) {
    PyErr_Clear();
    source.Refuse(ErrorCode::kInvalidArgument, value, "text without NULs or lone surrogates");
  }
  return {text, static_cast<size_t>(size)};
}

template <>
std::vector<std::string> FromPython(PyObject* value, const Source& source) {
  if (PyUnicode_Check(value)) return {FromPython<std::string>(value, source)};
  if (!PyList_Check(value) && !PyTuple_Check(value)) {
    source.Refuse(ErrorCode::kWrongType, value, "a str or a list of them");
  }
  std::vector<std::string> texts;
  for (const py::handle item : py::tuple(py::reinterpret_borrow<py::object>(value))) {
    texts.push_back(FromPython<std::string>(item.ptr(), source));
  }
  return texts;
}

template <>
Scalar FromPython(PyObject* value, const Source& source) {
  if (IsBool(value)) return PyObject_IsTrue(value) == 1;
  if (PyIndex_Check(value)) {
    // An array has __index__ too, and refuses it unless it holds one integer.
    if (const auto whole = ToNumber<int64_t>(value, value, source)) return *whole;
  }
  return ToScalar<double>(value, source);
}

template <>
std::vector<Scalar> FromPython(PyObject* value, const Source& source) {
  if (!PyList_Check(value) && !PyTuple_Check(value)) return {FromPython<Scalar>(value, source)};
  std::vector<Scalar> numbers;
  for (const py::handle item : py::tuple(py::reinterpret_borrow<py::object>(value))) {
    numbers.push_back(FromPython<Scalar>(item.ptr(), source));
  }
  return numbers;
}

template <>
Place FromPython(PyObject* value, const Source& source) {
  return value == Py_None ? Place{AllocationType::UNDEFINED} : PlaceNamed(value, source);
}

template <>
DataType FromPython(PyObject* value, const Source& source) {
  for (DataType dtype : kDataTypes) {
    if (PyUnicode_Check(value) && PyUnicode_CompareWithASCIIString(value, NameOf(dtype)) == 0)
      return dtype;
  }
  DataType dtype = DataType::UNDEFINED;
  try {
    if (value != Py_None)
      dtype = FromNumpy(py::dtype::from_args(py::reinterpret_borrow<py::object>(value)));
  } catch (const py::error_already_set& error) {
    if (!error.matches(PyExc_Exception)) throw;
  }
  if (dtype == DataType::UNDEFINED)
    source.Refuse(ErrorCode::kWrongType, value, "one of " + Join(kDataTypes));
  return dtype;
}

}  // namespace phi::python
