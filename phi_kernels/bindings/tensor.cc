#include "bindings/tensor.h"

#include <map>

#include "bindings/capture.h"
#include "bindings/device.h"
#include "bindings/dlpack.h"
#include "bindings/errors.h"
#include "bindings/numpy.h"
#include "phi/core/strided.h"

namespace py = pybind11;
using namespace py::literals;

namespace phi::python {
namespace {

constexpr int kPickleVersion = 1;

DenseTensor Constant(const DenseTensor& tensor) {
  RefuseIfRecorded(tensor, "phi.constant");
  DenseTensor copy = Clone(tensor);
  copy.storage()->Freeze();
  return copy;
}

bool IsConstant(const DenseTensor& tensor) { return tensor.storage()->packed_forms(); }

// `/` and `@` read it at each call, so it is spared pybind11's dispatch and NumPy's parsing.
PyObject* GetDtype(PyObject* self, void*) try {
  static auto& known = *new std::map<DataType, py::object>;
  const DataType dtype = TensorOf(self).dtype();
  py::object& found = known[dtype];
  if (!found) found = ToNumpy(dtype);
  return found.inc_ref().ptr();
} catch (...) {
  return RaiseCurrentException();
}

py::tuple Shape(const DenseTensor& tensor) {
  if (IsCaptured(tensor)) return CapturedArrayOf(tensor).attr("shape");
  py::tuple shape(tensor.rank());
  for (int axis = 0; axis < tensor.rank(); ++axis) shape[axis] = tensor.dims()[axis];
  return shape;
}

py::object Rank(const DenseTensor& tensor) {
  if (IsCaptured(tensor)) return CapturedArrayOf(tensor).attr("ndim");
  return py::int_(tensor.rank());
}

py::object Size(const DenseTensor& tensor) {
  if (IsCaptured(tensor)) return CapturedArrayOf(tensor).attr("size");
  return py::int_(tensor.numel());
}

py::tuple Pickle(const DenseTensor& tensor) {
  RefuseIfRecorded(tensor, "pickle");
  if (IsOnDevice(tensor)) {
    Throw(ErrorCode::kWrongType, "a tensor on ", tensor.place(),
          " is not pickled; pickle its .to('cpu')");
  }
  return py::make_tuple(kPickleVersion, ToNumpy(tensor), IsConstant(tensor));
}

DenseTensor Unpickle(const py::tuple& state) {
  const char* damaged = "this Tensor's pickle is damaged";
  PHI_CHECK(!state.empty() && py::isinstance<py::int_>(state[0]), damaged);
  PHI_CHECK(py::int_(kPickleVersion).equal(state[0]), "this Tensor was pickled by a later release");
  PHI_CHECK(state.size() == 3 && py::isinstance<py::bool_>(state[2]), damaged);
  const auto values = FromPython<DenseTensor>(state[1].ptr(), {"Tensor", "data"});
  return state[2].cast<bool>() ? Constant(values) : RowMajorCopy(values);
}

// For copy.copy and copy.deepcopy.
DenseTensor Duplicate(const DenseTensor& tensor) {
  if (!IsTracked(tensor) && !IsCaptured(tensor)) return Unpickle(Pickle(tensor));
  return RecordedCopy(tensor, ResolveTrainingScopes().records);
}

py::object AsArray(const DenseTensor& tensor, py::handle dtype, py::handle copy) {
  RefuseIfRecorded(tensor, "NumPy");
  const py::array view = ToNumpy(tensor);
  const bool converts = !dtype.is_none() && !view.dtype().equal(dtype);
  if (copy.is(py::bool_(false)) && (converts || tensor.opaque_layout() || IsOnDevice(tensor))) {
    throw py::value_error("this tensor cannot become such an array without a copy");
  }
  if (converts) return view.attr("astype")(dtype);
  return copy.is(py::bool_(true)) ? view.attr("copy")("K") : py::object(view);
}

py::str Repr(const DenseTensor& tensor) {
  if (IsCaptured(tensor)) return py::repr(CapturedArrayOf(tensor));
  const py::object values = py::module_::import("numpy").attr("array2string")(
      ToNumpy(tensor), "separator"_a = ", ", "prefix"_a = "Tensor(");
  return py::str("Tensor({}, shape={}, dtype={}{}{})")
      .format(values, Shape(tensor), NameOf(tensor.dtype()),
              IsOnDevice(tensor) ? StrCat(", place=", tensor.place()) : "",
              IsConstant(tensor) ? ", constant" : "");
}

// These are NumPy's, and give what NumPy gives. tensor_members.py adds arithmetic and indexing.
void BindThroughNumpy(py::class_<DenseTensor>& tensor) {
  for (const char* name : {"__len__", "__bool__", "__int__", "__float__", "__eq__", "__ne__",
                           "__lt__", "__le__", "__gt__", "__ge__", "item", "tolist"}) {
    tensor.def(name, [name](const DenseTensor& self, const py::args& args) -> py::object {
      if (IsCaptured(self)) return CapturedArrayOf(self).attr(name)(*args);
      return ToNumpy(self).attr(name)(*args);
    });
  }
}

}  // namespace

void BindTensor(py::module_& module) {
  BindDevice(module);
  py::class_<DenseTensor> tensor(
      module, "Tensor", py::is_final(), py::custom_type_setup(SetUpTensorType),
      "What operators return. Tensor(data) shares the memory of an array or DLPack object.");
  tensor
      .def(py::init([](py::handle data) {
             return FromPython<DenseTensor>(data.ptr(), {"Tensor", "data"});
           }),
           "data"_a)
      .def_property_readonly("shape", Shape)
      .def_property_readonly("ndim", Rank)
      .def_property_readonly("size", Size)
      .def_property_readonly("place", [](const DenseTensor& self) { return StrCat(self.place()); })
      .def(
          "numpy",
          [](const DenseTensor& self) {
            RefuseIfRecorded(self, "NumPy");
            return ToNumpy(self);
          },
          "The values as an array, which shares the memory wherever strides can express the "
          "layout. From a device, it is a copy.")
      .def(
          "to",
          [](const DenseTensor& self, py::handle place) {
            const Place target = PlaceNamed(place, {"to", "place"});
            if (target != self.place()) RefuseIfRecorded(self, "a move to another place");
            return MoveTo(self, target);
          },
          "place"_a, "The tensor on 'cpu' or 'cuda'. It shares the memory if it is there already.")
      .def_property_readonly("__cuda_array_interface__", CudaArrayInterface)
      .def("__array__", AsArray, "dtype"_a = py::none(), "copy"_a = py::none())
      .def(
          "__dlpack__",
          [](const DenseTensor& self, py::handle stream, py::handle max_version, py::handle device,
             py::handle copy) {
            RefuseIfRecorded(self, "DLPack");
            return ToDLPack(self, stream, max_version, device, copy);
          },
          py::kw_only(), "stream"_a = py::none(), "max_version"_a = py::none(),
          "dl_device"_a = py::none(), "copy"_a = py::none())
      .def("__dlpack_device__", DLPackDevice)
      .def("__repr__", Repr)
      .def("__copy__", Duplicate)
      .def("__deepcopy__",
           [](const DenseTensor& self, py::handle /*memo*/) { return Duplicate(self); })
      .def(py::pickle(&Pickle, &Unpickle));
  static PyGetSetDef dtype = {"dtype", GetDtype, nullptr, nullptr, nullptr};
  tensor.attr("dtype") = py::reinterpret_steal<py::object>(
      PyDescr_NewGetSet(reinterpret_cast<PyTypeObject*>(tensor.ptr()), &dtype));
  BindThroughNumpy(tensor);

  module.def(
      "constant",
      [](py::handle data) {
        return Constant(FromPython<DenseTensor>(data.ptr(), {"constant", "data"}));
      },
      "data"_a,
      "A read-only copy of data. Kernels repack it once, and it keeps those packed forms.");
}

}  // namespace phi::python
