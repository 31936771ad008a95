// What constant folding needs from eager calls.
#include "bindings/function.h"
#include "phi/core/bound_call.h"

namespace py = pybind11;

namespace phi::programs {
namespace {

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
  module.def("host_allocations", [] { return HostAllocator().counters().allocations; });
}
