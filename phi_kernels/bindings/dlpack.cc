#include "bindings/dlpack.h"

#include "bindings/device.h"
#include "phi/core/strided.h"

namespace py = pybind11;

namespace phi::python {
namespace {

// The layouts and numbers that DLPack 1 fixes.
constexpr int32_t kHostDevice = 1, kCudaDevice = 2;
constexpr int64_t kNoStream = -1, kLegacyDefaultStream = 1;
constexpr uint64_t kReadOnly = 1, kIsCopied = 2;
enum TypeCode : uint8_t { kInt = 0, kUInt = 1, kFloat = 2, kBfloat = 4, kBool = 6 };

struct Description {
  void* data;
  int32_t device_type, device_id;
  int32_t rank;
  uint8_t code, bits;
  uint16_t lanes;
  int64_t *shape, *strides;
  uint64_t byte_offset;
};

struct Unversioned {
  static constexpr const char *kName = "dltensor", *kUsedName = "used_dltensor";
  Description tensor;
  void* owner;
  void (*release)(Unversioned*);
};

struct Versioned {
  static constexpr const char *kName = "dltensor_versioned", *kUsedName = "used_dltensor_versioned";
  uint32_t major, minor;
  void* owner;
  void (*release)(Versioned*);
  uint64_t flags;
  Description tensor;
};

TypeCode CodeOf(DataType dtype) {
  if (dtype == DataType::BOOL) return kBool;
  if (dtype == DataType::UINT8) return kUInt;
  if (dtype == DataType::BFLOAT16) return kBfloat;
  return IsFloating(dtype) ? kFloat : kInt;
}

template <typename Managed>
class ImportedStorage final : public Storage {
 public:
  ImportedStorage(Managed* managed, void* data, Place place, bool writable)
      : Storage(data, place, writable), managed_(managed) {}
  ~ImportedStorage() override {
    if (managed_->release) managed_->release(managed_);
  }

 private:
  Managed* managed_;
};

// `device` is null unless the producer has been given its stream.
template <typename Managed>
DenseTensor Import(py::handle capsule, Device* device, const Source& source) {
  auto* managed = static_cast<Managed*>(PyCapsule_GetPointer(capsule.ptr(), Managed::kName));
  const auto require = [&](bool holds, ErrorCode code, const auto&... what) {
    if (!holds) Throw(code, source.function, ": ", source.name, what...);
  };
  bool writable = true;
  if constexpr (std::is_same_v<Managed, Versioned>) {
    require(managed->major == 1, ErrorCode::kWrongType, " speaks DLPack ", managed->major,
            "; expected 1");
    writable = !(managed->flags & kReadOnly);
  }
  const Description& given = managed->tensor;
  const DataType* dtype = std::ranges::find_if(kDataTypes, [&](DataType known) {
    return CodeOf(known) == given.code && SizeOf(known) * 8 == given.bits && given.lanes == 1;
  });
  if (dtype == std::end(kDataTypes)) {
    require(false, ErrorCode::kWrongType, " has another dtype than ", Join(kDataTypes));
  }
  const Place place = device ? device->allocator().place() : CPUPlace();
  require(given.device_type == (device ? kCudaDevice : kHostDevice), ErrorCode::kInvalidArgument,
          " is on DLPack device type ", given.device_type, "; expected the CPU or CUDA, as its ",
          "__dlpack_device__ says");
  require(!device || given.device_id == place.device, ErrorCode::kInvalidArgument,
          " is on cuda:", given.device_id, "; expected ", place);
  require(given.rank <= DDim::kMaxRank, ErrorCode::kInvalidArgument, " has ", given.rank,
          " axes; expected at most ", DDim::kMaxRank);
  const MetaTensor meta(*dtype, DDim(given.shape, given.shape + given.rank));
  char* data = static_cast<char*>(given.data) + given.byte_offset;
  require(data || meta.numel() == 0, ErrorCode::kInvalidArgument, " has no data");
  require(reinterpret_cast<uintptr_t>(data) % SizeOf(*dtype) == 0, ErrorCode::kInvalidArgument,
          " is not aligned to the size of its elements; pass a copy");
  const DDim strides = given.strides ? DDim(given.strides, given.strides + given.rank)
                                     : RowMajorStrides(meta.dims());
  auto storage = std::make_shared<ImportedStorage<Managed>>(managed, data, place, writable);
  PyCapsule_SetName(capsule.ptr(), Managed::kUsedName);
  return {meta, device ? device->Borrow(std::move(storage)) : std::move(storage), data, strides};
}

template <typename Managed>
py::object Export(const DenseTensor& tensor, uint64_t flags) {
  struct Owner {
    Managed managed;
    std::shared_ptr<Storage> storage;
    DDim shape, strides;
  };
  auto owner =
      std::make_unique<Owner>(Owner{{}, tensor.storage(), tensor.dims(), tensor.strides()});
  Managed& managed = owner->managed;
  managed.tensor = {tensor.raw_data(),
                    IsOnDevice(tensor) ? kCudaDevice : kHostDevice,
                    tensor.place().device,
                    tensor.rank(),
                    CodeOf(tensor.dtype()),
                    static_cast<uint8_t>(SizeOf(tensor.dtype()) * 8),
                    1,
                    owner->shape.begin(),
                    owner->strides.begin(),
                    0};
  managed.owner = owner.get();
  managed.release = [](Managed* self) { delete static_cast<Owner*>(self->owner); };
  if constexpr (std::is_same_v<Managed, Versioned>) {
    managed.major = 1;
    managed.flags = flags;
  }
  PyObject* capsule = PyCapsule_New(&managed, Managed::kName, [](PyObject* self) {
    // A consumer renames the capsule, and releases the tensor itself.
    if (!PyCapsule_IsValid(self, Managed::kName)) return;
    auto* unused = static_cast<Managed*>(PyCapsule_GetPointer(self, Managed::kName));
    unused->release(unused);
  });
  if (!capsule) throw py::error_already_set();
  owner.release();
  return py::reinterpret_steal<py::object>(capsule);
}

bool SaysCuda(py::handle producer) {
  const py::object where = py::getattr(producer, "__dlpack_device__", py::none());
  return !where.is_none() && py::int_(kCudaDevice).equal(where()[py::int_(0)]);
}

// The stream on which the consumer will read a tensor in CUDA memory, if it wants us to wait.
std::optional<Device::StreamId> ConsumerStream(py::handle stream) {
  if (stream.is_none()) return kLegacyDefaultStream;
  const auto id = FromPython<int64_t>(stream.ptr(), {"__dlpack__", "stream"});
  if (id == kNoStream) return std::nullopt;
  if (id > 0) return id;
  throw py::buffer_error(StrCat("stream is ", id, "; expected a CUDA stream, 1 or 2 for the ",
                                "default streams, or -1 for none"));
}

}  // namespace

DenseTensor FromDLPack(py::handle producer, const Source& source) {
  const py::object method = producer.attr("__dlpack__");
  Device* device = SaysCuda(producer) ? &LoadGpu() : nullptr;
  py::dict keywords;
  if (device) keywords["stream"] = device->stream();
  py::object capsule;
  try {
    capsule = method(py::arg("max_version") = py::make_tuple(1, 0), **keywords);
  } catch (const py::error_already_set& error) {
    if (!error.matches(PyExc_TypeError)) throw;
    capsule = method(**keywords);
  }
  if (PyCapsule_IsValid(capsule.ptr(), Versioned::kName))
    return Import<Versioned>(capsule, device, source);
  if (PyCapsule_IsValid(capsule.ptr(), Unversioned::kName))
    return Import<Unversioned>(capsule, device, source);
  source.Refuse(ErrorCode::kWrongType, producer.ptr(), "its __dlpack__ to return a DLPack capsule");
}

py::object ToDLPack(const DenseTensor& given, py::handle stream, py::handle max_version,
                    py::handle device, py::handle copy) {
  const bool moves = !device.is_none() && !device.equal(DLPackDevice(given));
  if (moves && (!device.equal(py::make_tuple(kHostDevice, 0)) || copy.is(py::bool_(false)))) {
    throw py::buffer_error(StrCat("the tensor is on ", given.place(),
                                  ", and is exported only there",
                                  IsOnDevice(given) ? ", or as a copy to the CPU" : ""));
  }
  const DenseTensor tensor = moves ? MoveTo(given, CPUPlace()) : given;
  if (!IsOnDevice(tensor) && !stream.is_none() && !stream.equal(py::int_(kNoStream)))
    throw py::buffer_error("a tensor on the CPU takes no stream");
  // PyTorch ignores the read-only flag, and aborts on a negative stride.
  const bool must_copy =
      tensor.opaque_layout() || !tensor.storage()->writable() ||
      std::ranges::any_of(tensor.strides(), [](int64_t stride) { return stride < 0; });
  if (must_copy && copy.is(py::bool_(false))) {
    throw py::buffer_error("a read-only, reversed or packed tensor is exported only as a copy");
  }
  const bool clones = must_copy || (copy.is(py::bool_(true)) && !moves);
  const DenseTensor exported = clones ? Clone(tensor) : tensor;
  if (IsOnDevice(exported)) GpuDevice()->Lend(exported, ConsumerStream(stream));
  if (max_version.is_none() || max_version[py::int_(0)].cast<int>() < 1)
    return Export<Unversioned>(exported, 0);
  return Export<Versioned>(exported, clones || moves ? kIsCopied : 0);
}

py::tuple DLPackDevice(const DenseTensor& tensor) {
  return py::make_tuple(IsOnDevice(tensor) ? kCudaDevice : kHostDevice, tensor.place().device);
}

}  // namespace phi::python
