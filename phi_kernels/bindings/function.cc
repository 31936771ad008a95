#include "bindings/function.h"

#include <pybind11/stl.h>

#include <map>

#include "bindings/capture.h"
#include "bindings/in_place.h"
#include "bindings/tensor_object.h"
#include "bindings/training.h"
#include "phi/core/dispatch.h"

namespace py = pybind11;

namespace phi::python {
namespace {

// Below this many elements, in and out, taking the GIL back could cost more than the kernel.
constexpr int64_t kWorthReleasingGil = 1 << 14;

constinit thread_local CallHook* active_hook = nullptr;

struct Function {
  explicit Function(const Operator& op);

  Keywords keywords;
  std::string in_place_name;
  PyMethodDef method, in_place_method;
  bool has_list_output;
  PyObject* result_type = nullptr;  // A named tuple, unless there is one result.
};

// Never freed, like the operators.
Function& FunctionOf(const Operator& op) {
  static auto* functions = new std::map<const Operator*, Function>;
  return functions->try_emplace(&op, op).first->second;
}

// A call in place returns the very objects that it has written to.
template <bool kInPlace>
PyObject* Results(const Function& function, const Call& call, const Arguments& given) {
  const auto& outputs = call.op.outputs;
  const auto result = [&](size_t index) -> py::object {
    const int source = kInPlace ? outputs[index].overwrites : -1;
    if (source < 0 || !given.object(source) || given.object(source) == Py_None) {
      return OutputToPython(call, index);
    }
    return py::reinterpret_borrow<py::object>(given.object(source));
  };
  if (!function.result_type) {
    const auto only = std::ranges::find(outputs, false, &Operator::Output::intermediate);
    return result(only - outputs.begin()).release().ptr();
  }
  py::list results;
  for (size_t i = 0; i < outputs.size(); ++i) {
    if (!outputs[i].intermediate) results.append(result(i));
  }
  const py::tuple contents = py::make_tuple(results);
  return PyTuple_Type.tp_new(reinterpret_cast<PyTypeObject*>(function.result_type), contents.ptr(),
                             nullptr);
}

template <bool kInPlace>
PyObject* Vectorcall(PyObject* self, PyObject* const* args, Py_ssize_t count, PyObject* names) try {
  const Function& function = **static_cast<Function**>(PyModule_GetState(self));
  const Operator& op = function.keywords.op;
  if (!kInPlace && call_interceptors > 0) [[unlikely]] {
    if (py::object result = CallWithSizes(op, args, count, names)) return result.release().ptr();
  }
  const Arguments given(function.keywords, args, count, names);
  Slots<DenseTensor> tensors;
  DenseTensor* outputs[kMostArguments];
  for (size_t i = 0; i < op.outputs.size(); ++i) {
    outputs[i] = op.outputs[i].is_list ? nullptr : &tensors.Add([] { return DenseTensor(); });
  }
  std::vector<std::vector<DenseTensor>> lists(function.has_list_output ? op.outputs.size() : 0);
  Call call{op, given.boxed(), outputs, given.Options(), lists.data()};
  if constexpr (kInPlace) {
    RunInPlace(call, given);
  } else if (call_interceptors > 0) [[unlikely]] {
    RunInTrainingMode(call);
  } else {
    RunObserved(call);
  }
  return Results<kInPlace>(function, call, given);
} catch (...) {
  return RaiseCurrentException();
}

PyMethodDef MethodOf(const std::string& name, bool in_place, const char* doc) {
  const auto run = in_place ? Vectorcall<true> : Vectorcall<false>;
  return {name.c_str(), reinterpret_cast<PyCFunction>(reinterpret_cast<void*>(run)),
          METH_FASTCALL | METH_KEYWORDS, doc};
}

Function::Function(const Operator& op)
    : keywords(op),
      in_place_name(op.name + "_"),
      method(MethodOf(op.name, op.works_in_place, op.doc)),
      in_place_method(MethodOf(in_place_name, true, op.in_place_doc)),
      has_list_output(std::ranges::any_of(op.outputs, &Operator::Output::is_list)) {}

py::object Checked(PyObject* made) {
  if (!made) throw py::error_already_set();
  return py::reinterpret_steal<py::object>(made);
}

}  // namespace

CallHook::CallHook() : outer_(std::exchange(active_hook, this)) {}
CallHook::~CallHook() { active_hook = outer_; }

WithoutCallHook::WithoutCallHook() : hidden_(std::exchange(active_hook, nullptr)) {}
WithoutCallHook::~WithoutCallHook() { active_hook = hidden_; }

bool HasCallHook() { return active_hook; }

void RunObserved(Call& call) {
  if (active_hook) [[unlikely]] {
    active_hook->OnCall(call);
  } else {
    RunCall(call);
  }
}

std::vector<void (*)(py::module_&)>& QueuedBindings() {
  static std::vector<void (*)(py::module_&)> queued;
  return queued;
}

void PublishOperator(const Operator& op, py::handle scope) {
  // A built-in whose `self` is a module prints and pickles as a plain function.
  static PyModuleDef holder = {PyModuleDef_HEAD_INIT,
                               "phi_kernels.operator",
                               nullptr,
                               sizeof(Function*),
                               nullptr,
                               nullptr,
                               nullptr,
                               nullptr,
                               nullptr};
  Function& function = FunctionOf(op);
  const py::object self = Checked(PyModule_Create(&holder));
  *static_cast<Function**>(PyModule_GetState(self.ptr())) = &function;
  const py::object scope_name = scope.attr("__name__");
  scope.attr(op.name.c_str()) =
      Checked(PyCFunction_NewEx(&function.method, self.ptr(), scope_name.ptr()));
  if (op.in_place_doc && !py::hasattr(scope, function.in_place_name.c_str())) {
    scope.attr(function.in_place_name.c_str()) =
        Checked(PyCFunction_NewEx(&function.in_place_method, self.ptr(), scope_name.ptr()));
  }

  std::vector<std::string> fields;
  for (const Operator::Output& output : op.outputs) {
    if (!output.intermediate) fields.push_back(output.name);
  }
  if (fields.size() == 1) return;
  py::object type = py::module_::import("collections")
                        .attr("namedtuple")(op.result_name, fields, py::arg("module") = scope_name);
  scope.attr(op.result_name) = type;
  function.result_type = type.release().ptr();
}

void RunCall(Call& call) {
  InferMeta(call);
  for (const std::string& warning : call.warnings) {
    Warn(PyExc_UserWarning, StrCat(FunctionName(call), ": ", warning));
  }
  int64_t elements = 0;
  const auto count = [&](auto&, const MetaTensor& tensor) { elements += tensor.numel(); };
  call.ForEachInput(count);
  call.ForEachOutput(count);
  if (elements < kWorthReleasingGil) return static_cast<void>(Execute(call));
  {
    const py::gil_scoped_release unlocked;
    Execute(call);
  }
  // After `x @ y`, Python would not look until the next function starts, which may be an __exit__.
  if (PyErr_CheckSignals() < 0) throw py::error_already_set();
}

Call ParsedCall::Boxed() {
  outputs.resize(op.outputs.size());
  list_outputs.resize(op.outputs.size());
  arg_pointers.clear();
  output_pointers.clear();
  for (const ArgValue& value : args) arg_pointers.push_back(Box(value));
  for (size_t i = 0; i < outputs.size(); ++i) {
    output_pointers.push_back(op.outputs[i].is_list ? nullptr : &outputs[i]);
  }
  return {op, arg_pointers.data(), output_pointers.data(), options, list_outputs.data()};
}

ParsedCall ParseCall(const Operator& op, const py::tuple& args, const py::dict& kwargs) {
  std::vector<PyObject*> values;
  py::list names;
  for (const py::handle value : args) values.push_back(value.ptr());
  for (const auto& [name, value] : kwargs) {
    names.append(py::str(name));
    values.push_back(value.ptr());
  }
  const Arguments given(FunctionOf(op).keywords, values.data(), args.size(),
                        py::tuple(names).ptr());
  ParsedCall call{op, {}, given.Options()};
  for (size_t i = 0; i < op.args.size(); ++i) call.args.push_back(given[i]);
  return call;
}

}  // namespace phi::python
