// pybind11 makes an instance with three allocations and three hash look-ups, which together cost as
// much as a small kernel. So an operator's result is built here, with its tensor inside the object.
#include "bindings/tensor_object.h"

namespace py = pybind11;

namespace phi::python {
namespace {

struct TensorObject {
  py::detail::instance instance;
  alignas(DenseTensor) char room[sizeof(DenseTensor)];  // Unused if pybind11 made the instance.
};

PyTypeObject* tensor_type = nullptr;
destructor usual_dealloc = nullptr;

DenseTensor* Embedded(PyObject* value) {
  auto* object = reinterpret_cast<TensorObject*>(value);
  void* held = object->instance.simple_value_holder[0];
  return held == object->room ? static_cast<DenseTensor*>(held) : nullptr;
}

void Dealloc(PyObject* self) {
  DenseTensor* tensor = Embedded(self);
  if (!tensor) return usual_dealloc(self);
  if (reinterpret_cast<TensorObject*>(self)->instance.weakrefs) PyObject_ClearWeakRefs(self);
  tensor->~DenseTensor();
  PyTypeObject* type = Py_TYPE(self);
  type->tp_free(self);
  Py_DECREF(type);
}

}  // namespace

void SetUpTensorType(PyHeapTypeObject* heap_type) {
  tensor_type = &heap_type->ht_type;
  tensor_type->tp_basicsize = sizeof(TensorObject);
  usual_dealloc = tensor_type->tp_base->tp_dealloc;
  tensor_type->tp_dealloc = Dealloc;
}

bool IsTensor(PyObject* value) { return Py_TYPE(value) == tensor_type; }

py::object NewTensor(DenseTensor&& tensor) {
  auto* object = PyObject_New(TensorObject, tensor_type);
  if (!object) throw py::error_already_set();
  py::detail::instance& instance = object->instance;
  std::memset(reinterpret_cast<char*>(&instance) + sizeof(PyObject), 0,
              sizeof(instance) - sizeof(PyObject));
  instance.simple_layout = true;
  instance.simple_instance_registered = true;  // Or __init__ could replace the tensor.
  instance.simple_value_holder[0] = new (object->room) DenseTensor(std::move(tensor));
  return py::reinterpret_steal<py::object>(reinterpret_cast<PyObject*>(object));
}

const DenseTensor& TensorOf(PyObject* value) {
  const auto* instance = reinterpret_cast<py::detail::instance*>(value);
  if (!instance->simple_instance_registered) throw py::type_error("this Tensor was never built");
  return *static_cast<const DenseTensor*>(instance->simple_value_holder[0]);
}

}  // namespace phi::python
