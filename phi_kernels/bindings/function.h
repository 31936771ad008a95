// Operators as Python functions, driven by their Operator tables.
#pragma once

#include <pybind11/pybind11.h>

#include <vector>

#include "bindings/arguments.h"
#include "bindings/errors.h"

namespace phi::python {

// Adds the function of `op`, its form in place, and the type of its result, to the module `scope`.
void PublishOperator(const Operator& op, pybind11::handle scope);

// Sees every operator call of one thread in place of the dispatcher, and runs it itself.
class CallHook {
 public:
  CallHook();
  CallHook(const CallHook&) = delete;
  virtual ~CallHook();
  virtual void OnCall(Call& call) = 0;

 private:
  CallHook* outer_;
};

// Hides the thread's hook while it lives: what a Python kernel calls is that kernel's own affair.
class WithoutCallHook {
 public:
  WithoutCallHook();
  WithoutCallHook(const WithoutCallHook&) = delete;
  ~WithoutCallHook();

 private:
  CallHook* hidden_;
};

// InferMeta, its warnings, and the kernel, without the GIL if the call is large.
void RunCall(Call& call);

// A call that owns its arguments and outputs.
struct ParsedCall {
  // Valid until `args` or this object moves.
  Call Boxed();

  const Operator& op;
  std::vector<ArgValue> args;
  CallOptions options;
  std::vector<DenseTensor> outputs = {};
  std::vector<std::vector<DenseTensor>> list_outputs = {};
  std::vector<const void*> arg_pointers = {};
  std::vector<DenseTensor*> output_pointers = {};
};

// Reads arguments as the operator's function does: with defaults, extras and the open scopes.
ParsedCall ParseCall(const Operator& op, const pybind11::tuple& args, const pybind11::dict& kwargs);

// What PHI_BINDINGS has queued; they run once the operators and Tensor are there.
std::vector<void (*)(pybind11::module_&)>& QueuedBindings();

}  // namespace phi::python

#define PHI_BINDINGS_AS(function, module)                            \
  static void function(::pybind11::module_&);                        \
  [[maybe_unused]] static const bool PHI_CONCAT(function, _queued) = \
      (::phi::python::QueuedBindings().push_back(&function), true);  \
  static void function(::pybind11::module_& module)

// PHI_BINDINGS(module) { module.def(...); }
#define PHI_BINDINGS(module) PHI_BINDINGS_AS(PHI_CONCAT(phi_bind_, __COUNTER__), module)
