// A tensor is captured through its storage, as it is tracked: a read-only alias names the recording
// and the value. So the mark follows it into any thread, and outlives the capture. A capture's
// inputs are fresh copies, which puts this alias below those of all tapes.
#include "bindings/capture.h"

#include "bindings/function.h"
#include "bindings/tensor_object.h"
#include "phi/core/strided.h"

namespace py = pybind11;

namespace phi::python {
namespace {

struct CapturedStorage final : Storage {
  CapturedStorage(std::shared_ptr<Storage> owner, int64_t recording, int64_t number)
      : Storage(owner->data(), owner->place(), false),
        owner(std::move(owner)),
        recording(recording),
        number(number) {
    ++call_interceptors;
  }
  ~CapturedStorage() override { --call_interceptors; }

  std::shared_ptr<Storage> owner;
  int64_t recording, number;
};

// The module phi_kernels.programs.captured_arrays, from the first capture on.
py::handle captured_arrays;
int64_t open_captures = 0;  // In the whole process; the GIL guards it.

const CapturedStorage* AsCaptured(const DenseTensor& tensor) {
  if (call_interceptors == 0 || !tensor.initialized() || tensor.storage()->writable()) {
    return nullptr;
  }
  return dynamic_cast<const CapturedStorage*>(&StorageBelowTapes(tensor));
}

// By Paddle's conventions: the seed 0 asks for new numbers, and dropout may pass its seed over.
bool DrawsAfresh(const Call& call) {
  bool is_afresh = StrCat(" ", call.op.tags, " ").find(" random ") != std::string::npos;
  bool ignores_seed = false;
  for (size_t i = 0; i < call.op.args.size(); ++i) {
    const Operator::Arg& arg = call.op.args[i];
    if (arg.name == "seed" && std::holds_alternative<int>(arg.value)) {
      is_afresh = call.arg<int>(i) == 0;
    } else if (arg.name == "fix_seed" && std::holds_alternative<bool>(arg.value)) {
      ignores_seed |= !call.arg<bool>(i);
    } else if (arg.name == "seed_tensor") {
      ignores_seed |= call.tensor(i) != nullptr;
    }
  }
  return is_afresh || ignores_seed;
}

// Sees the capturing thread's calls that have no captured input. All but random draws give
// constants.
class DrawRecorder final : public CallHook {
 public:
  explicit DrawRecorder(py::object record) : record_(std::move(record)) { ++open_captures; }
  ~DrawRecorder() override { --open_captures; }

  void OnCall(Call& call) override {
    if (!DrawsAfresh(call)) return RunCall(call);
    const WithoutCallHook unobserved;
    RunThrough(call, record_);
  }

 private:
  py::object record_;
};

}  // namespace

bool IsCaptured(const DenseTensor& tensor) { return AsCaptured(tensor); }
bool IsCapturing() { return open_captures > 0; }

py::object CapturedArrayOf(const DenseTensor& tensor) {
  return captured_arrays.attr("CapturedArray")(NewTensor(DenseTensor(tensor)));
}

bool IsCapturedArray(py::handle value) {
  return captured_arrays && py::type::handle_of(value).is(captured_arrays.attr("CapturedArray"));
}

bool RunIfCaptured(Call& call) {
  const DenseTensor* captured = nullptr;
  call.ForEachInput([&](auto&, const DenseTensor& input) {
    if (!captured && IsCaptured(input)) captured = &input;
  });
  if (!captured) return false;
  const py::object recording = captured_arrays.attr("recording_of")(DenseTensor(*captured));
  RunThrough(call, recording.attr("record"));
  return true;
}

py::object CallWithSizes(const Operator& op, PyObject* const* args, Py_ssize_t count,
                         PyObject* names) {
  if (!IsCapturing() || !captured_arrays) return {};
  const py::object type = captured_arrays.attr("DynamicSize");
  const auto is_size = [&](py::handle value) { return py::type::handle_of(value).is(type); };
  const auto holds_size = [&](py::handle value) {
    const bool is_list = PyList_Check(value.ptr()) || PyTuple_Check(value.ptr());
    return is_list ? std::any_of(value.begin(), value.end(), is_size) : is_size(value);
  };
  const Py_ssize_t total = count + (names ? PyTuple_GET_SIZE(names) : 0);
  if (std::none_of(args, args + total, holds_size)) return {};
  py::list positional;
  py::dict keywords;
  for (Py_ssize_t i = 0; i < count; ++i) positional.append(args[i]);
  for (Py_ssize_t i = count; i < total; ++i) {
    keywords[PyTuple_GET_ITEM(names, i - count)] = py::handle(args[i]);
  }
  return captured_arrays.attr("call_with_sizes")(op.name, positional, keywords);
}

void RefuseIfCaptured(const DenseTensor& tensor, const char* how) {
  if (IsCaptured(tensor)) captured_arrays.attr("refuse_to_read")(DenseTensor(tensor), how);
}

PHI_BINDINGS(module) {
  module.def("call_captured", [](const py::function& run, py::object record_draw) {
    const DrawRecorder recorder(std::move(record_draw));
    return run();
  });
  module.def("mark_captured", [](const DenseTensor& tensor, int64_t recording, int64_t number) {
    const DenseTensor strided = WithStrides(tensor);
    return DenseTensor(strided,
                       std::make_shared<CapturedStorage>(strided.storage(), recording, number),
                       strided.raw_data(), strided.strides());
  });
  module.def("capture_mark", [](const DenseTensor& tensor) -> py::object {
    const CapturedStorage* mark = AsCaptured(tensor);
    if (!mark) return py::none();
    return py::make_tuple(mark->recording, mark->number,
                          DenseTensor(tensor, mark->owner, tensor.raw_data(), tensor.strides()));
  });
  module.def("is_captured", IsCaptured);
  module.def("set_captured_arrays", [](py::object module) { captured_arrays = module.release(); });
}

}  // namespace phi::python
