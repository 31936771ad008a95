#include "phi/core/spill.h"

#include "bindings/function.h"
#include "bindings/numpy.h"

namespace py = pybind11;

namespace phi::python {
namespace {

// None, or an array of bytes.
template <typename... Source>
py::object SpilledBytes(size_t bytes, Source... source) {
  std::shared_ptr<Storage> storage;
  {
    const py::gil_scoped_release unlocked;
    storage = Spill(source..., bytes);
  }
  if (!storage) return py::none();
  const MetaTensor meta{DataType::UINT8, DDim{static_cast<int64_t>(bytes)}};
  return ToNumpy(DenseTensor(meta, storage, storage->data(), DDim{1}));
}

}  // namespace
}  // namespace phi::python

PHI_BINDINGS(module) {
  using namespace phi;
  module.def("spill_range", [](int file, int64_t offset, size_t bytes) {
    return python::SpilledBytes(bytes, file, offset);
  });
  module.def("spill_array", [](const py::array& array) {
    PHI_CHECK(array.flags() & py::array::c_style, "spill_array: the array has gaps");
    return python::SpilledBytes(array.nbytes(), array.data());
  });
  module.def("evict", [](const py::array& array) { return Evict(array.data()); });
}
