#include "bindings/device.h"

#include "bindings/capture.h"
#include "bindings/function.h"
#include "bindings/numpy.h"

namespace py = pybind11;
using namespace py::literals;

namespace phi::python {
namespace {

constexpr int kArrayInterfaceVersion = 3;

}  // namespace

Device& LoadGpu() {
  if (!GpuDevice()) py::module_::import("phi_kernels.cuda").attr("load")();
  return *GpuDevice();
}

Place PlaceNamed(py::handle name, const Source& source) {
  const auto text = FromPython<std::string>(name.ptr(), source);
  if (text == "cpu") return CPUPlace();
  if (text != "cuda" && text != "cuda:0") {
    source.Refuse(ErrorCode::kInvalidArgument, name.ptr(), "'cpu', 'cuda' or 'cuda:0'");
  }
  return LoadGpu().allocator().place();
}

DenseTensor MoveTo(const DenseTensor& tensor, Place place) {
  if (tensor.place() == place) return tensor;
  const py::gil_scoped_release unlocked;
  return ToPlace(tensor, place);
}

py::dict CudaArrayInterface(const DenseTensor& tensor) {
  // Consumers probe for it with hasattr.
  if (!IsOnDevice(tensor)) throw py::attribute_error("a tensor on the CPU is not a CUDA array");
  RefuseIfRecorded(tensor, "__cuda_array_interface__");
  py::tuple shape(tensor.rank()), strides(tensor.rank());
  for (int axis = 0; axis < tensor.rank(); ++axis) {
    shape[axis] = tensor.dims()[axis];
    strides[axis] = tensor.strides()[axis] * static_cast<int64_t>(SizeOf(tensor.dtype()));
  }
  Device& device = *GpuDevice();
  device.Lend(tensor, std::nullopt);
  const uintptr_t address = tensor.numel() ? reinterpret_cast<uintptr_t>(tensor.raw_data()) : 0;
  return py::dict("version"_a = kArrayInterfaceVersion, "shape"_a = shape,
                  "strides"_a = tensor.is_contiguous() ? py::object(py::none()) : strides,
                  "typestr"_a = ToNumpy(tensor.dtype()).attr("str"),
                  "data"_a = py::make_tuple(address, !tensor.storage()->writable()),
                  "stream"_a = device.stream());
}

void BindDevice(py::module_& module) {
  module.def("gpu_is_loaded", [] { return GpuDevice() != nullptr; });
  module.def("gpu_synchronize", [] {
    Device& gpu = LoadGpu();
    const py::gil_scoped_release unlocked;
    gpu.Synchronize();
  });
  module.def("gpu_release_pool", [] {
    Device& gpu = LoadGpu();
    const py::gil_scoped_release unlocked;
    gpu.allocator().ReleasePool();
  });
  module.def("gpu_memory", [] {
    const Allocator& allocator = LoadGpu().allocator();
    return py::dict("live_bytes"_a = allocator.counters().live_bytes,
                    "peak_bytes"_a = allocator.counters().peak_bytes,
                    "pooled_bytes"_a = allocator.pooled_bytes());
  });
}

}  // namespace phi::python
