// What the generated operator functions are made of. No pybind11 here, so that they compile fast.
#pragma once

#include <Python.h>

#include <array>
#include <vector>

#include "bindings/convert.h"
#include "bindings/errors.h"
#include "bindings/given_extras.h"

namespace phi::python {

// An operator as a Python function. Each adds itself to All() when the module is loaded.
struct Function {
  using Vectorcall = PyObject* (*)(PyObject*, PyObject* const*, Py_ssize_t, PyObject*);

  Function(const Operator& op, Vectorcall vectorcall, const char* doc, const char* result_name,
           int required, int spatial_rank);
  static std::vector<Function*>& All();

  // Adds the function, and the type of its result, to `module`.
  void Publish(PyObject* module);

  const Operator& op;
  PyMethodDef method;
  const char* result_name;
  int required;
  int spatial_rank;
  // Interned, so that a keyword is found by its address.
  std::vector<PyObject*> arg_names;
  std::vector<ExtraSpelling> extra_spellings;
  PyObject* result_type = nullptr;  // A named tuple, unless there is one result.
};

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

// InferMeta, its warnings, and the kernel, without the GIL if the call is large.
void RunCall(Call& call);

// One call's Python arguments, matched to the operator's.
class Arguments {
 public:
  Arguments(const Function& function, PyObject* const* args, Py_ssize_t count, PyObject* keywords);

  template <typename T>
  T Get(int index) const {
    return FromPython<T>(values_[index], SourceOf(function_.op.args[index].name));
  }

  template <typename T>
  T Get(int index, T fallback) const {
    if (!values_[index]) return fallback;
    if constexpr (requires { fallback.size(); } && !std::is_same_v<T, std::string>) {
      if (values_[index] == Py_None && fallback.size() == 0) return fallback;
    }
    return Get<T>(index);
  }

  template <size_t kOutputs>
  PyObject* Invoke(const void* const* boxed) {
    std::array<DenseTensor, kOutputs> outputs;
    std::array<DenseTensor*, kOutputs> pointers;
    for (size_t i = 0; i < kOutputs; ++i) pointers[i] = &outputs[i];
    return Invoke(boxed, pointers.data());
  }

 private:
  static constexpr size_t kMostArguments = 64;

  Source SourceOf(const std::string& name) const {
    return {function_.op.name, name, function_.spatial_rank, values_, input_count_};
  }
  void MatchKeyword(PyObject* name, PyObject* value);
  PyObject* Invoke(const void* const* boxed, DenseTensor* const* outputs);

  const Function& function_;
  PyObject* values_[kMostArguments];  // Borrowed; null if not given.
  size_t input_count_ = 0;
  std::vector<std::pair<const ExtraSpelling*, PyObject*>> extras_;
};

// For `default_from`.
template <typename List, typename Other>
List ListFrom(const Other& other) {
  if constexpr (std::is_same_v<List, IntArray>) {
    return std::vector<int64_t>(other.begin(), other.end());
  } else {
    return List(other.begin(), other.end());
  }
}

}  // namespace phi::python
