#include "bindings/numpy.h"

#include "bindings/device.h"
#include "bindings/errors.h"
#include "phi/core/strided.h"

namespace py = pybind11;

namespace phi::python {
namespace {

// Keeps an array alive for as long as a tensor uses its memory.
class ArrayStorage final : public Storage {
 public:
  explicit ArrayStorage(const py::array& array)
      : Storage(const_cast<void*>(array.data()), CPUPlace(), array.writeable()),
        array_(array.inc_ref().ptr()) {}

  ~ArrayStorage() override {
    if (PyGILState_Check()) {
      Py_DECREF(array_);
    } else if (Py_IsInitialized()) {
      const py::gil_scoped_acquire gil;
      Py_DECREF(array_);
    }
  }

 private:
  PyObject* array_;
};

// Whether C++ can read the elements where they lie.
bool IsReadable(const py::array& array) {
  const py::ssize_t size = array.itemsize();
  if (array.dtype().byteorder() == '>' || reinterpret_cast<uintptr_t>(array.data()) % size)
    return false;
  return std::all_of(array.strides(), array.strides() + array.ndim(),
                     [&](py::ssize_t stride) { return stride % size == 0; });
}

}  // namespace

DataType FromNumpy(const py::dtype& dtype) {
  const py::ssize_t size = dtype.itemsize();
  const auto by_size = [&](std::initializer_list<DataType> candidates) {
    for (DataType candidate : candidates) {
      if (static_cast<py::ssize_t>(SizeOf(candidate)) == size) return candidate;
    }
    return DataType::UNDEFINED;
  };
  switch (dtype.kind()) {
    case 'f':
      return by_size({DataType::FLOAT32, DataType::FLOAT64, DataType::FLOAT16});
    case 'i':
      return by_size({DataType::INT64, DataType::INT32, DataType::INT16, DataType::INT8});
    case 'u':
      return by_size({DataType::UINT8});
    case 'b':
      return DataType::BOOL;
    default:
      return Printable(dtype.attr("name").ptr()) == "bfloat16" ? DataType::BFLOAT16
                                                               : DataType::UNDEFINED;
  }
}

py::dtype ToNumpy(DataType dtype) {
  if (dtype == DataType::BFLOAT16) py::module_::import("ml_dtypes");  // It adds the name to NumPy.
  return dtype == DataType::FLOAT32 ? py::dtype::of<float>() : py::dtype(NameOf(dtype));
}

DenseTensor FromNumpy(const py::array& array, const Source& source) {
  const DataType dtype = FromNumpy(array.dtype());
  if (dtype == DataType::UNDEFINED) {
    Throw(ErrorCode::kWrongType, source.function, ": ", source.name, " has dtype ",
          Printable(array.dtype().ptr()), "; expected one of ", Join(kDataTypes));
  }
  PHI_CHECK(array.ndim() <= DDim::kMaxRank, source.function, ": ", source.name, " has ",
            array.ndim(), " axes; expected at most ", DDim::kMaxRank);
  const DDim dims(array.shape(), array.shape() + array.ndim());
  int64_t extent = 1;  // NumPy keeps it below 2^63.
  for (int64_t size : dims) extent *= std::max<int64_t>(size, 1);
  if (extent > MetaTensor::kMaxElements) {
    Throw(ErrorCode::kOutOfMemory, source.function, ": ", source.name, " has shape ", dims,
          ", which is more than 2^56 elements");
  }
  if (!IsReadable(array)) return FromNumpy(array.attr("astype")(ToNumpy(dtype), "C"), source);

  DDim strides(array.strides(), array.strides() + array.ndim());
  for (int64_t& stride : strides) stride /= array.itemsize();
  auto storage = std::make_shared<ArrayStorage>(array);
  void* data = storage->data();
  return {{dtype, dims}, std::move(storage), data, strides};
}

py::array ToNumpy(const DenseTensor& any_layout) {
  const DenseTensor tensor = WithStrides(MoveTo(any_layout, CPUPlace()));
  DDim strides = tensor.strides();
  for (int64_t& stride : strides) stride *= static_cast<int64_t>(SizeOf(tensor.dtype()));
  const py::capsule owner(new std::shared_ptr(tensor.storage()), [](void* storage) {
    delete static_cast<std::shared_ptr<Storage>*>(storage);
  });
  py::array array(ToNumpy(tensor.dtype()), tensor.dims(), strides, tensor.raw_data(), owner);
  if (!tensor.storage()->writable()) array.attr("setflags")(py::arg("write") = false);
  return array;
}

}  // namespace phi::python
