#include "bindings/introspection.h"

#include <pybind11/stl.h>

#include "bindings/function.h"
#include "phi/core/registry.h"

namespace py = pybind11;
using namespace py::literals;

namespace phi::python {
namespace {

py::dict Describe(const Kernel& kernel) {
  py::list honours;
  for (const ExtraInfo* extra : kernel.honoured()) honours.append(extra->name);
  return py::dict("backend"_a = kernel.backend().name, "layout"_a = NameOf(kernel.key().layout),
                  "dtype"_a = NameOf(kernel.key().dtype), "name"_a = kernel.name(),
                  "honours"_a = py::tuple(honours));
}

py::list Kernels(py::handle name) {
  const Operator& op = OperatorNamed(name).server();
  py::list kernels;
  for (const Backend* backend : Registry::Current().backends()) {
    for (const Kernel* kernel : op.kernels()) {
      if (&kernel->backend() == backend) kernels.append(Describe(*kernel));
    }
  }
  return kernels;
}

// Runs each call as usual, and keeps its trace.
class Tracer final : public CallHook {
 public:
  void OnCall(Call& call) override {
    Trace trace;
    call.options.trace = &trace;
    RunCall(call);
    std::vector<std::string> inputs, outputs, extras;
    call.ForEachInput([&](const std::string& name, const DenseTensor& input) {
      inputs.push_back(StrCat(name, ": ", input, ", ", DescribeLayout(input)));
    });
    call.ForEachOutput([&](const std::string& name, const DenseTensor& output) {
      outputs.push_back(StrCat(name, ": ", output, ", ", DescribeLayout(output)));
    });
    for (const Extras::Entry& entry : call.options.extras) {
      if (!entry.info->is_input()) extras.push_back(StrCat(entry));
    }
    const auto tuple = [](const std::vector<std::string>& lines) {
      return py::tuple(py::cast(lines));
    };
    calls.append(py::dict("op"_a = call.op.name, "kernel"_a = Describe(*trace.kernel),
                          "requested"_a = trace.requested->name, "reason"_a = trace.reason,
                          "inputs"_a = tuple(inputs), "outputs"_a = tuple(outputs),
                          "extras"_a = tuple(extras), "rejected"_a = tuple(trace.rejected),
                          "transforms"_a = tuple(trace.transforms),
                          "notes"_a = tuple(trace.notes)));
  }

  py::list calls;
};

}  // namespace

const Operator& OperatorNamed(py::handle name) {
  return Registry::Current().GetOperator(FromPython<std::string>(name.ptr(), {"kernels", "op"}));
}

void BindIntrospection(py::module_& module) {
  module.def("operator_names", [] {
    py::list names;
    for (const Operator* op : Registry::Current().operators()) names.append(op->name);
    return names;
  });
  module.def("input_names", [](py::handle name) {
    const Operator& op = OperatorNamed(name);
    py::list arguments, extras;
    for (const Operator::Arg& arg : op.args) {
      if (arg.kind != ArgKind::kAttribute) arguments.append(arg.name);
    }
    for (const ExtraInfo* extra : op.extras) {
      if (extra->is_input()) extras.append(extra->name);
    }
    return py::dict("arguments"_a = arguments, "extras"_a = extras);
  });
  module.def("backends", [] {
    py::dict descriptions;
    for (const Backend* backend : Registry::Current().backends()) {
      descriptions[py::str(backend->name)] = backend->description;
    }
    return descriptions;
  });
  module.def("kernels", Kernels);
  module.def("kernel_priorities", [](py::handle name) {
    py::list rows;
    for (const Kernel* kernel : OperatorNamed(name).kernels()) {
      if (!kernel->is_derived()) rows.append(py::make_tuple(Describe(*kernel), kernel->priority()));
    }
    return rows;
  });
  module.def("trace", [](const py::function& run) {
    Tracer tracer;
    run();
    return tracer.calls;
  });
  module.def("cache_info", [] {
    const StateCache::Info cache = EagerStateCache().info();
    const Allocator::Counters memory = HostAllocator().counters();
    return py::dict("entries"_a = cache.entries, "capacity"_a = cache.capacity,
                    "hits"_a = cache.hits, "misses"_a = cache.misses,
                    "live_bytes"_a = memory.live_bytes,
                    "pooled_bytes"_a = HostAllocator().pooled_bytes());
  });
}

}  // namespace phi::python
