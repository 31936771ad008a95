// What capture and constant folding need from eager calls.
#include "bindings/function.h"
#include "phi/core/bound_call.h"
#include "phi/core/selector.h"

namespace py = pybind11;

namespace phi::programs {
namespace {

// Runs each call, and passes its arguments and results to a Python function.
class Recorder final : public python::CallHook {
 public:
  explicit Recorder(py::function on_call) : on_call_(std::move(on_call)) {}

  void OnCall(Call& call) override {
    python::RunCall(call);
    py::dict arguments;
    for (size_t i = 0; i < call.op.args.size(); ++i) {
      arguments[py::str(call.op.args[i].name)] = python::ToPython(CopyArgument(call, i));
    }
    for (const auto& [info, value] : call.options.extras) {
      arguments[py::str(info->name)] = python::ToPython(value);
    }
    py::list results;
    for (size_t i = 0; i < call.op.outputs.size(); ++i) {
      if (call.op.outputs[i].intermediate) continue;
      if (call.outputs[i]) {
        results.append(Distinct(call, *call.outputs[i]));
      } else {
        for (DenseTensor& member : call.list_outputs[i]) results.append(Distinct(call, member));
      }
    }
    const python::WithoutCallHook unobserved;
    on_call_(call.op.name, arguments, results);
  }

 private:
  // Tensors are known by their address, and views that coincide on the example need not always.
  static DenseTensor Distinct(const Call& call, DenseTensor& result) {
    bool is_view = false;
    call.ForEachInput(
        [&](auto&, const DenseTensor& input) { is_view |= input.storage() == result.storage(); });
    if (is_view) result = KernelSelector(call).Next().backend().context().ToRowMajor(result);
    return result;
  }

  py::function on_call_;
};

// Keeps the primitives of its calls out of the eager cache.
class PrivateCalls final : public python::CallHook {
 public:
  void OnCall(Call& call) override {
    call.options.state = &states_;
    python::RunCall(call);
  }

 private:
  StateCache states_{64};
};

// Memory that is promised not to change, so that it can keep packed forms.
class FrozenAlias final : public Storage {
 public:
  explicit FrozenAlias(std::shared_ptr<Storage> owner)
      : Storage(owner->data(), owner->place(), false), owner_(std::move(owner)) {
    Freeze();
  }

 private:
  std::shared_ptr<Storage> owner_;
};

}  // namespace
}  // namespace phi::programs

PHI_BINDINGS(module) {
  using namespace phi;
  module.def("record_calls", [](const py::function& run, py::function on_call) {
    programs::Recorder recorder(std::move(on_call));
    return run();
  });
  module.def("call_unobserved", [](const py::function& run) {
    const WithoutThreadExecutor unprofiled;
    programs::PrivateCalls calls;
    return run();
  });
  module.def("frozen", [](py::handle data) {
    const auto tensor = python::FromPython<DenseTensor>(data.ptr(), {"Program", "a constant"});
    return DenseTensor(tensor, std::make_shared<programs::FrozenAlias>(tensor.storage()),
                       tensor.raw_data(), tensor.strides());
  });
  module.def("identity", [](const DenseTensor& tensor) {
    DDim strides = tensor.strides();
    for (int axis = 0; axis < strides.size(); ++axis) strides[axis] *= tensor.dims()[axis] > 1;
    return StrCat(reinterpret_cast<intptr_t>(tensor.raw_data()), tensor, strides);
  });
  module.def("host_allocations", [] { return HostAllocator().counters().allocations; });
}
