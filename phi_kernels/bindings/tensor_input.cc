// Everything that can stand for a tensor.
#include "bindings/capture.h"
#include "bindings/device.h"
#include "bindings/dlpack.h"
#include "bindings/errors.h"
#include "bindings/numpy.h"
#include "bindings/tensor.h"

namespace py = pybind11;

namespace phi::python {
namespace {

// Python's own numbers and lists, which have no dtype of their own.
bool IsPlainData(PyObject* value) {
  return PyFloat_Check(value) || PyLong_Check(value) || PyList_Check(value) || PyTuple_Check(value);
}

void RefuseIfMasked(py::handle array, const Source& source, const char* verb) {
  const bool is_subclass = std::string_view(Py_TYPE(array.ptr())->tp_name) != "numpy.ndarray";
  if (is_subclass && py::hasattr(array, "mask")) {
    Throw(ErrorCode::kWrongType, source.function, ": ", source.name, verb,
          "a masked array, and kernels know no masks; pass its .filled(value)");
  }
}

// NumPy would drop the masks of the items, and never finish with a list that holds itself twice.
void CheckNest(py::handle value, const Source& source, int depth = 0) {
  if (PyFloat_CheckExact(value.ptr()) || PyLong_CheckExact(value.ptr())) return;
  if (py::isinstance<py::array>(value)) return RefuseIfMasked(value, source, " holds ");
  if (!PyList_Check(value.ptr()) && !PyTuple_Check(value.ptr())) return;
  PHI_CHECK(depth < DDim::kMaxRank, source.function, ": ", source.name, " is nested more than ",
            DDim::kMaxRank, " deep; expected at most ", DDim::kMaxRank, " axes");
  for (const py::handle item : value) CheckNest(item, source, depth + 1);
}

DenseTensor FromPlainData(PyObject* value, const Source& source) {
  CheckNest(value, source);
  py::array array = py::module_::import("numpy").attr("asarray")(py::handle(value));
  const bool is_numeric =
      std::string_view("biuf").find(array.dtype().kind()) != std::string_view::npos;
  Place place;
  for (size_t i = 0; i < source.input_count && is_numeric; ++i) {
    PyObject* input = source.inputs[i];
    if (!input || input == Py_None || IsPlainData(input)) continue;
    const auto model = FromPython<DenseTensor>(input, {source.function, "an input"});
    const DataType dtype = model.dtype();
    place = model.place();
    if (IsFloating(dtype)) {
      array = array.attr("astype")(ToNumpy(dtype));
    } else if (array.dtype().kind() == 'i' && dtype != DataType::BOOL) {
      // Numbers that do not fit stay int64, and the operator then refuses the mix.
      const py::array narrowed = array.attr("astype")(ToNumpy(dtype));
      if (narrowed.attr("__eq__")(array).attr("all")().cast<bool>()) array = narrowed;
    }
    break;
  }
  return MoveTo(FromNumpy(array, source), place);
}

DenseTensor FromOther(py::handle value, const Source& source) {
  if (IsPlainData(value.ptr())) return FromPlainData(value.ptr(), source);
  if (IsCapturedArray(value)) return TensorOf(value.attr("tensor").ptr());
  if (py::hasattr(value, "__dlpack__")) {
    // PyTorch negates some views lazily, and exports their memory without the sign.
    PHI_CHECK(!py::hasattr(value, "resolve_neg") || !value.attr("is_neg")().cast<bool>(),
              source.function, ": ", source.name,
              " has its negative bit set; pass its .resolve_neg()");
    return FromDLPack(value, source);
  }
  if (!py::hasattr(value, "__array__") && !PyMemoryView_Check(value.ptr())) {
    source.Refuse(ErrorCode::kWrongType, value.ptr(),
                  "an array, a phi.Tensor, a DLPack object or numbers");
  }
  return FromNumpy(py::module_::import("numpy").attr("asarray")(value), source);
}

}  // namespace

template <>
DenseTensor FromPython(PyObject* value, const Source& source) {
  const py::handle object(value);
  if (IsTensor(value)) return TensorOf(value);
  if (py::isinstance<py::array>(object)) {
    RefuseIfMasked(object, source, " is ");
    return FromNumpy(py::reinterpret_borrow<py::array>(object), source);
  }
  try {
    return FromOther(object, source);
  } catch (const py::error_already_set& error) {
    if (!error.matches(PyExc_Exception) || error.matches(PyExc_MemoryError)) throw;
    Throw(error.matches(PyExc_ValueError) ? ErrorCode::kInvalidArgument : ErrorCode::kWrongType,
          source.function, ": ", source.name,
          " cannot be read as a tensor: ", py::str(error.value()).cast<std::string>());
  }
}

template <>
optional<DenseTensor> FromPython(PyObject* value, const Source& source) {
  if (!value || value == Py_None) return std::nullopt;
  return FromPython<DenseTensor>(value, source);
}

template <>
TensorList FromPython(PyObject* value, const Source& source) {
  if (!PyList_Check(value) && !PyTuple_Check(value)) {
    source.Refuse(ErrorCode::kWrongType, value, "a list of tensors");
  }
  // A copy, since converting one item can run code that changes the list.
  const py::tuple items(py::reinterpret_borrow<py::object>(value));
  Source among_items = source;
  among_items.inputs = PySequence_Fast_ITEMS(items.ptr());
  among_items.input_count = items.size();
  std::vector<DenseTensor> tensors;
  for (const py::handle item : items) {
    tensors.push_back(FromPython<DenseTensor>(item.ptr(), among_items));
  }
  return TensorList(std::move(tensors));
}

}  // namespace phi::python
