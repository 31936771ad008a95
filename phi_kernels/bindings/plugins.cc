// Adding to the registry from Python: libraries, and kernels that are Python functions.
#include <pybind11/stl.h>

#include "bindings/function.h"
#include "phi/core/fork_permit.h"
#include "phi/core/registry.h"

namespace py = pybind11;

namespace phi::python {
namespace {

// Holds the GIL, whether or not the thread had it.
class WithGil {
 public:
  WithGil() : had_it_(PyGILState_Check()), thread_(PyGILState_GetThisThreadState()) {
    if (!thread_) Throw(ErrorCode::kUnsupported, "a Python kernel needs one of Python's threads");
    if (!had_it_) PyEval_RestoreThread(thread_);
  }
  WithGil(const WithGil&) = delete;
  ~WithGil() {
    if (!had_it_) PyEval_SaveThread();
  }

 private:
  bool had_it_;
  PyThreadState* thread_;
};

// Where its size depends on the data, a function that makes the output from its shape.
py::object OutputToFill(const DeviceContext& context, DenseTensor* out) {
  if (!out) return py::none();
  if (out->initialized()) return py::cast(DenseTensor(*out));
  return py::cpp_function([&context, out](const std::vector<int64_t>& shape) {
    return *out = context.Empty({out->dtype(), DDim(shape.begin(), shape.end())});
  });
}

// `fill(arguments, extras, outputs)` is python_kernels.py's wrapper around the user's function.
void RunPythonKernel(py::handle fill, const DeviceContext& context, const Call& call) {
  call.ForEachOutput([&](auto&, DenseTensor& out) {
    if (out.numel() != MetaTensor::kUnknownSize) out = context.Empty(out);
  });
  const ForkPermit permit;
  const WithGil gil;
  const WithoutCallHook unobserved;
  try {
    py::list arguments, outputs;
    py::dict extras;
    for (size_t i = 0; i < call.op.args.size(); ++i) {
      if (std::holds_alternative<Place>(call.op.args[i].value)) continue;
      arguments.append(ToPython(CopyArgument(call, i)));
    }
    for (const ExtraInfo* extra : call.op.extras) {
      const Attribute* given = call.options.extras.Find(*extra);
      const bool is_absent = !given && extra->is_input();
      extras[py::str(extra->name)] =
          is_absent ? py::none() : ToPython(given ? *given : extra->default_value);
    }
    for (size_t i = 0; i < call.op.outputs.size(); ++i) {
      if (!call.op.outputs[i].is_list) {
        outputs.append(OutputToFill(context, call.PresentOutput(i)));
        continue;
      }
      py::list members;
      for (DenseTensor* member : call.ListOutput(i)) members.append(OutputToFill(context, member));
      outputs.append(members);
    }
    fill(arguments, extras, outputs);
  } catch (const py::error_already_set& error) {
    // The dispatcher passes on only its own errors, so the signal is raised anew.
    if (error.matches(PyExc_KeyboardInterrupt)) PyErr_SetInterrupt();
    if (error.matches(PyExc_NotImplementedError)) {
      Throw(ErrorCode::kUnsupported, "declined: ", Printable(error.value().ptr()));
    }
    Throw(ErrorCode::kInternal, "the Python kernel failed: ", error.what());
  }
}

void AddPythonKernel(const std::string& op_name, const std::vector<std::string>& backends,
                     const py::list& dtypes, const std::string& name,
                     const std::vector<std::string>& honours, py::handle fill) {
  const Operator& op = Registry::Current().GetOperator(op_name);
  PHI_CHECK(!op.callee, "register_kernel: the kernels of ", op.server().name, " serve ", op_name,
            "; register one for that operator");
  const auto boxed = [fill](const DeviceContext& context, const Call& call) {
    RunPythonKernel(fill, context, call);
  };
  Module module{name};
  for (const std::string& backend : backends) {
    PHI_CHECK(Registry::Current().GetBackend(backend).place == AllocationType::CPU,
              "register_kernel: a Python kernel needs a backend on the host, not ", backend);
    for (const py::handle given : dtypes) {
      const auto dtype = FromPython<DataType>(given.ptr(), {"register_kernel", "a dtype"});
      Kernel& kernel = module.kernels.emplace_back(
          op.kernel_name, op.signature, KernelKey{backend, DataLayout::STRIDED, dtype}, boxed);
      for (const ExtraInfo* extra : op.extras) {
        if (std::ranges::count(honours, extra->name)) kernel.Honours(*extra);
      }
    }
  }
  Registry::Add(std::move(module));
  fill.inc_ref();  // For good, like every kernel.
}

}  // namespace

PHI_BINDINGS(module) {
  module.def("load_plugin", LoadPlugin);
  module.def("publish_operator", [](const std::string& name, py::handle scope) {
    PublishOperator(Registry::Current().GetOperator(name), scope);
  });
  module.def("add_python_kernel", AddPythonKernel);
  module.attr("ABI") = PHI_ABI_VERSION;
}

}  // namespace phi::python
