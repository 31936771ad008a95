// Tracked tensors, and the way of their calls to the Python tape that records them.
//
// A tensor is tracked through its storage: a read-only alias that names a tape and a slot. Under
// nested gradients the aliases nest too, with the newest tape outermost.
#include <sys/mman.h>

#include <bit>
#include <unordered_set>

#include "bindings/capture.h"
#include "bindings/function.h"
#include "bindings/training.h"
#include "phi/core/device.h"
#include "phi/core/registry.h"
#include "phi/core/strided.h"

namespace py = pybind11;

namespace phi::python {
namespace {

struct Tape {
  explicit Tape(py::object record) : record(std::move(record)) { ++call_interceptors; }

  void Close() {
    if (record) --call_interceptors;
    record = py::object();
  }

  static inline int64_t made = 0;
  const int64_t level = made++;
  py::object record;  // Null once closed, so that the last owner needs no GIL.
};

// Without a tape, it marks memory as sealed: no user can write to it by any other way either.
struct Alias final : Storage {
  Alias(std::shared_ptr<Storage> owner, std::shared_ptr<Tape> tape, int64_t slot)
      : Storage(owner->data(), owner->place(), false),
        owner(std::move(owner)),
        tape(std::move(tape)),
        slot(slot) {}

  std::shared_ptr<Storage> owner;
  std::shared_ptr<Tape> tape;
  int64_t slot;
};

const Alias* AsAlias(const std::shared_ptr<Storage>& storage) {
  return storage->writable() ? nullptr : dynamic_cast<const Alias*>(storage.get());
}

// The outermost alias whose tape is open.
const Alias* Tracking(const DenseTensor& tensor) {
  const Alias* alias = AsAlias(tensor.storage());
  while (alias && !(alias->tape && alias->tape->record)) alias = AsAlias(alias->owner);
  return alias;
}

bool IsSealed(const DenseTensor& tensor) {
  const std::shared_ptr<Storage>* storage = &tensor.storage();
  while (const Alias* alias = AsAlias(*storage)) {
    if (!alias->tape) return true;
    storage = &alias->owner;
  }
  return (*storage)->packed_forms() || IsCaptured(tensor);
}

DenseTensor Over(std::shared_ptr<Storage> storage, const DenseTensor& tensor) {
  return {tensor, std::move(storage), tensor.raw_data(), tensor.strides()};
}

// For memory that nothing else refers to.
DenseTensor Seal(const DenseTensor& tensor) {
  if (IsSealed(tensor)) return tensor;
  const DenseTensor strided = WithStrides(tensor);
  return Over(std::make_shared<Alias>(strided.storage(), nullptr, 0), strided);
}

DenseTensor Detach(DenseTensor tensor) {
  while (const Alias* alias = Tracking(tensor)) tensor = Over(alias->owner, tensor);
  return tensor;
}

// The values as they are now, whatever is written to `tensor` later.
DenseTensor Snapshot(const DenseTensor& tensor) {
  return IsSealed(tensor) ? tensor : Seal(RecordedCopy(tensor));
}

// The same values, in tensors that can each be written to without changing another.
py::list Separate(const py::list& tensors) {
  std::unordered_set<const Storage*> seen;
  py::list results;
  for (const py::handle item : tensors) {
    const auto& tensor = item.cast<const DenseTensor&>();
    const bool is_own = tensor.storage()->writable() && seen.insert(tensor.storage().get()).second;
    results.append(is_own || Tracking(tensor) || IsCaptured(tensor) ? tensor
                                                                    : RecordedCopy(tensor));
  }
  return results;
}

// Addresses that read as zeros, and take no memory.
struct ZeroPages final : Storage {
  // Null if the system has no such room.
  static std::shared_ptr<Storage> AtLeast(size_t bytes) {
    static auto& largest = *new std::shared_ptr<ZeroPages>;
    if (largest && largest->bytes >= bytes) return largest;
    bytes = std::bit_ceil(bytes);
    void* data = mmap(nullptr, bytes, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (data == MAP_FAILED) return nullptr;
    return largest = std::make_shared<ZeroPages>(data, bytes);
  }

  ZeroPages(void* data, size_t bytes) : Storage(data, CPUPlace(), false), bytes(bytes) {}
  ~ZeroPages() override { munmap(data(), bytes); }

  size_t bytes;
};

// The shape, dtype and place of `tensor`, and on the host its layout, without its memory.
DenseTensor Hollow(const DenseTensor& given) {
  const DenseTensor tensor = WithStrides(Detach(given));
  // A capture would keep the zeros as a constant: of the example's shape, or beside the weight.
  if (tensor.numel() == 0 || IsCaptured(tensor) || HasCallHook()) return tensor;
  if (tensor.place() != CPUPlace()) return Clone(tensor.View({}, {})).BroadcastTo(tensor.dims());
  const auto zeros = ZeroPages::AtLeast(tensor.numel() * SizeOf(tensor.dtype()));
  if (!zeros) return tensor;
  return Seal({tensor, zeros, zeros->data(), DenseStrides(tensor.dims(), tensor.AxisOrder())});
}

// Returns every output, intermediate ones too. A gradient operator skips the `unwanted` ones.
py::list RunOperator(const std::string& name, const py::dict& arguments, const py::tuple& backend,
                     const py::tuple& unwanted, bool seal) {
  const Operator& op = Registry::Current().GetOperator(name);
  ParsedCall parsed = ParseCall(op, py::tuple(), arguments);
  if (const auto chosen = backend[0].cast<std::string>(); !chosen.empty()) {
    parsed.options.backend = &Registry::Current().GetBackend(chosen);
    parsed.options.allow_fallback = backend[1].cast<bool>();
  }
  Call call = parsed.Boxed();
  if (op.is_gradient && !op.callee && !HasCallHook()) {
    for (const py::handle index : unwanted) parsed.output_pointers.at(index.cast<int>()) = nullptr;
  }
  RunRecorded(call, true);
  if (seal) {
    call.ForEachOutput([&](auto&, DenseTensor& out) {
      bool is_view = false;
      call.ForEachInput([&](auto&, auto& input) { is_view |= input.storage() == out.storage(); });
      out = is_view ? Snapshot(out) : Seal(out);
    });
  }
  py::list results;
  for (size_t i = 0; i < op.outputs.size(); ++i) results.append(OutputToPython(call, i));
  return results;
}

}  // namespace

void RunThrough(Call& call, const py::object& record) {
  const Operator& op = call.op;
  py::dict arguments, extras;
  for (size_t i = 0; i < op.args.size(); ++i) {
    arguments[py::str(op.args[i].name)] = ToPython(CopyArgument(call, i));
  }
  for (const auto& [info, value] : call.options.extras) {
    if (!(info->properties & kDeprecated)) extras[py::str(info->name)] = ToPython(value);
  }
  const Backend* backend = call.options.backend;
  const py::list results =
      record(op.name, arguments, extras,
             py::make_tuple(backend ? backend->name : std::string(), call.options.allow_fallback));
  for (size_t i = 0; i < op.outputs.size(); ++i) {
    if (call.outputs[i]) {
      *call.outputs[i] = results[i].is_none() ? DenseTensor() : results[i].cast<DenseTensor>();
    } else if (op.outputs[i].is_list) {
      call.list_outputs[i].clear();
      for (const py::handle member : results[i]) {
        call.list_outputs[i].push_back(member.cast<DenseTensor>());
      }
    }
  }
}

bool IsTracked(const DenseTensor& tensor) { return tensor.initialized() && Tracking(tensor); }

const Storage& StorageBelowTapes(const DenseTensor& tensor) {
  const std::shared_ptr<Storage>* storage = &tensor.storage();
  while (const Alias* alias = AsAlias(*storage)) storage = &alias->owner;
  return **storage;
}

DenseTensor RecordedCopy(const DenseTensor& tensor, bool records) {
  static const Operator& assign = Registry::Current().GetOperator("assign");
  const void* const args[] = {&tensor};
  DenseTensor copy;
  DenseTensor* const outputs[] = {&copy};
  Call call{assign, args, outputs, {}};
  RunRecorded(call, records);
  return copy;
}

void RunRecorded(Call& call, bool records) {
  const Tape* newest = nullptr;
  call.ForEachInput([&](auto&, const DenseTensor& input) {
    const Alias* alias = input.initialized() ? Tracking(input) : nullptr;
    if (alias && (!newest || alias->tape->level > newest->level)) newest = alias->tape.get();
  });
  if (newest && records) return RunThrough(call, py::object(newest->record));
  if (!RunIfCaptured(call)) RunObserved(call);
  if (newest) call.ForEachOutput([](auto&, DenseTensor& out) { out = Detach(out); });
}

void RefuseIfTracked(const DenseTensor& tensor, const char* how) {
  if (call_interceptors == 0 || !IsTracked(tensor) || !ResolveTrainingScopes().records) return;
  Throw(ErrorCode::kWrongType, how, " would lose the gradient of this tensor; use an operator, ",
        "or take its values with phi.stop_gradient(tensor) or under phi.no_grad()");
}

PHI_BINDINGS(module) {
  using Shared = std::shared_ptr<Tape>;
  py::class_<Tape, Shared>(module, "Tape")
      .def(py::init<py::object>())
      .def("close", &Tape::Close)
      .def("track",
           [](const Shared& self, const DenseTensor& tensor, int64_t slot) {
             const DenseTensor strided = WithStrides(tensor);
             return Over(std::make_shared<Alias>(strided.storage(), self, slot), strided);
           })
      .def("untrack", [](const Shared& self, const DenseTensor& tensor) {
        const Alias* alias = Tracking(tensor);
        if (!alias || alias->tape != self) return py::tuple(py::make_tuple(py::none(), tensor));
        return py::tuple(py::make_tuple(alias->slot, Over(alias->owner, tensor)));
      });
  module.def("run_operator", RunOperator);
  module.def("snapshot", Snapshot);
  module.def("separate", Separate);
  module.def("hollow", Hollow);
  module.def("detach", Detach);
  module.def("is_tracked", IsTracked);
  module.def("refuse_if_tracked", RefuseIfTracked);
  module.def("refuse_recorded_inputs", [](const py::list& tensors) {
    if (call_interceptors == 0) return;
    for (const py::handle x : tensors)
      RefuseIfRecorded(x.cast<const DenseTensor&>(), "Program.run");
  });
  module.def("records_gradients", [] { return ResolveTrainingScopes().records; });
}

}  // namespace phi::python
