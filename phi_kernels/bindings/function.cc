#include "bindings/function.h"

#include <pybind11/pybind11.h>
#include <pybind11/stl.h>
#include <unistd.h>

#include "bindings/scope.h"
#include "phi/core/dispatch.h"

namespace py = pybind11;

namespace phi::python {
namespace {

// Below this many elements, in and out, taking the GIL back could cost more than the kernel.
constexpr int64_t kWorthReleasingGil = 1 << 14;

constinit thread_local CallHook* active_hook = nullptr;

// While the interpreter exits, asking for the GIL ends a daemon thread by unwinding it, and our
// destructors would then free Python objects without the GIL. Such a thread sleeps instead.
void RetakeGil(PyThreadState* thread) {
  struct SleepIfUnwound {
    bool unwound = true;
    ~SleepIfUnwound() {
      while (unwound) pause();
    }
  } guard;
  PyEval_RestoreThread(thread);
  guard.unwound = false;
}

bool IsSameName(PyObject* a, PyObject* b, bool by_value) {
  return a == b || (by_value && PyUnicode_Compare(a, b) == 0);
}

}  // namespace

CallHook::CallHook() : outer_(std::exchange(active_hook, this)) {}
CallHook::~CallHook() { active_hook = outer_; }

Function::Function(const Operator& op, Vectorcall vectorcall, const char* doc,
                   const char* result_name, int required, int spatial_rank)
    : op(op),
      method{op.name.c_str(), reinterpret_cast<PyCFunction>(reinterpret_cast<void*>(vectorcall)),
             METH_FASTCALL | METH_KEYWORDS, doc},
      result_name(result_name),
      required(required),
      spatial_rank(spatial_rank) {
  All().push_back(this);
}

std::vector<Function*>& Function::All() {
  static std::vector<Function*> all;
  return all;
}

void Function::Publish(PyObject* module) {
  const py::handle scope(module);
  for (const Operator::Arg& arg : op.args) arg_names.push_back(Intern(arg.name));
  extra_spellings = SpellingsOf(op.extras);
  const py::object function = py::reinterpret_steal<py::object>(
      PyCFunction_NewEx(&method, module, scope.attr("__name__").ptr()));
  if (!function) throw py::error_already_set();
  scope.attr(method.ml_name) = function;

  std::vector<std::string> fields;
  for (const Operator::Output& output : op.outputs) {
    if (!output.intermediate) fields.push_back(output.name);
  }
  if (fields.size() == 1) return;
  py::object type =
      py::module_::import("collections")
          .attr("namedtuple")(result_name, fields, py::arg("module") = scope.attr("__name__"));
  scope.attr(result_name) = type;
  result_type = type.release().ptr();
}

void RunCall(Call& call) {
  InferMeta(call);
  for (const std::string& warning : call.warnings) {
    Warn(PyExc_UserWarning, StrCat(call.op.name, ": ", warning));
  }
  int64_t elements = 0;
  const auto count = [&](auto&, const MetaTensor& tensor) { elements += tensor.numel(); };
  call.ForEachInput(count);
  call.ForEachOutput(count);
  if (elements < kWorthReleasingGil) return Execute(call);

  std::exception_ptr failure;
  PyThreadState* thread = PyEval_SaveThread();
  try {
    Execute(call);
  } catch (...) {
    failure = std::current_exception();
  }
  RetakeGil(thread);
  if (failure) std::rethrow_exception(failure);
}

Arguments::Arguments(const Function& function, PyObject* const* args, Py_ssize_t count,
                     PyObject* keywords)
    : function_(function) {
  const Operator& op = function.op;
  const size_t size = op.args.size();
  if (size > kMostArguments) Throw(ErrorCode::kInternal, op.name, ": it has too many arguments");
  if (static_cast<size_t>(count) > size) {
    Throw(ErrorCode::kWrongType, op.name, ": got ", count,
          " positional arguments; expected at most ", size, ", and extras by keyword");
  }
  std::fill(std::copy_n(args, count, values_), values_ + size, nullptr);
  for (Py_ssize_t i = 0; keywords && i < PyTuple_GET_SIZE(keywords); ++i) {
    MatchKeyword(PyTuple_GET_ITEM(keywords, i), args[count + i]);
  }
  for (int i = 0; i < function.required; ++i) {
    if (values_[i] || op.args[i].kind == ArgKind::kOptionalTensor) continue;
    Throw(ErrorCode::kWrongType, op.name, ": ", op.args[i].name, " is missing");
  }
  while (input_count_ < size && op.args[input_count_].kind != ArgKind::kAttribute) ++input_count_;
}

void Arguments::MatchKeyword(PyObject* name, PyObject* value) {
  const Operator& op = function_.op;
  // Only keywords that were built at run time, as from JSON, are not interned.
  for (bool by_value : {false, true}) {
    for (size_t i = 0; i < op.args.size(); ++i) {
      if (!IsSameName(name, function_.arg_names[i], by_value)) continue;
      if (values_[i])
        Throw(ErrorCode::kWrongType, op.name, ": ", op.args[i].name, " is given twice");
      values_[i] = value;
      return;
    }
    for (const ExtraSpelling& spelling : function_.extra_spellings) {
      if (IsSameName(name, spelling.interned, by_value))
        return extras_.push_back({&spelling, value});
    }
  }
  std::vector<std::string> known;
  for (const Operator::Arg& arg : op.args) known.push_back(arg.name);
  for (const ExtraInfo* extra : op.extras) known.push_back(extra->name);
  const std::string given = Printable(name);
  Throw(ErrorCode::kWrongType, op.name, ": it has no argument or extra '", given, "'",
        SuggestOrList(given, known, "it takes"));
}

PyObject* Arguments::Invoke(const void* const* boxed, DenseTensor* const* outputs) {
  const Operator& op = function_.op;
  GivenExtras given;
  for (const auto& [spelling, value] : extras_)
    given.Add(*spelling, value, SourceOf(*spelling->name));
  Call call{op, boxed, outputs, ResolveOptions(op, std::move(given))};
  if (active_hook) [[unlikely]] {
    active_hook->OnCall(call);
  } else {
    RunCall(call);
  }

  if (!function_.result_type) {
    const auto only = std::ranges::find(op.outputs, false, &Operator::Output::intermediate);
    return py::cast(std::move(*outputs[only - op.outputs.begin()])).release().ptr();
  }
  py::list results;
  for (size_t i = 0; i < op.outputs.size(); ++i) {
    if (!op.outputs[i].intermediate) results.append(py::cast(std::move(*outputs[i])));
  }
  const py::tuple contents = py::make_tuple(results);
  return PyTuple_Type.tp_new(reinterpret_cast<PyTypeObject*>(function_.result_type), contents.ptr(),
                             nullptr);
}

}  // namespace phi::python
