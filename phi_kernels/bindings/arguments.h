// One call's Python arguments, matched to an operator's and converted.
#pragma once

#include <Python.h>

#include <memory>
#include <vector>

#include "bindings/convert.h"
#include "bindings/given_extras.h"

namespace phi::python {

// The names that an operator takes, interned, so that a keyword is found by its address.
struct Keywords {
  explicit Keywords(const Operator& op);

  const Operator& op;
  std::vector<PyObject*> arg_names;
  std::vector<ExtraSpelling> extra_spellings;
};

// The most arguments, and the most outputs, that an operator called from Python can have.
inline constexpr size_t kMostArguments = 64;

// Room on the stack for that many values, of which only the used ones are constructed.
template <typename T>
class Slots {
 public:
  Slots() {}
  Slots(const Slots&) = delete;
  ~Slots() { std::destroy_n(values_, size_); }

  template <typename Make>
  T& Add(Make&& make) {
    new (values_ + size_) T(make());
    return values_[size_++];
  }

 private:
  union {
    T values_[2 * kMostArguments];  // `default_from` can replace each once.
  };
  size_t size_ = 0;
};

class Arguments {
 public:
  Arguments(const Keywords& keywords, PyObject* const* args, Py_ssize_t count, PyObject* names);

  const ArgValue& operator[](size_t index) const { return *converted_[index]; }
  // Borrowed; null if it was not given.
  PyObject* object(size_t index) const { return values_[index]; }
  const void* const* boxed() const { return boxed_; }
  // The given extras, completed from the open scopes.
  CallOptions Options() const;

 private:
  Source SourceOf(const std::string& name) const;
  void MatchKeyword(PyObject* name, PyObject* value);
  const ArgValue& Convert(size_t index);

  const Keywords& keywords_;
  PyObject* values_[kMostArguments];    // Borrowed; null if not given.
  PyObject* operands_[kMostArguments];  // The inputs that share a dtype.
  size_t operand_count_ = 0;
  std::vector<std::pair<const ExtraSpelling*, PyObject*>> extras_;
  Slots<ArgValue> owned_;
  const ArgValue* converted_[kMostArguments];
  const void* boxed_[kMostArguments];
};

}  // namespace phi::python
