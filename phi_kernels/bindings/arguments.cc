#include "bindings/arguments.h"

#include "bindings/errors.h"
#include "bindings/scope.h"

namespace phi::python {
namespace {

template <typename T>
constexpr bool kIsNumberList =
    std::is_same_v<T, IntArray> || std::is_same_v<T, std::vector<int>> ||
    std::is_same_v<T, std::vector<int64_t>> || std::is_same_v<T, std::vector<float>> ||
    std::is_same_v<T, std::vector<double>>;

// Has a tensor built where it is to stay. A move would be a noticeable share of a small call.
struct TensorFrom {
  operator DenseTensor() const { return FromPython<DenseTensor>(value, source); }

  PyObject* value;
  const Source& source;
};

bool IsSameName(PyObject* a, PyObject* b, bool by_value) {
  return a == b || (by_value && PyUnicode_Compare(a, b) == 0);
}

// An empty list or an undefined dtype, which Python spells None.
bool SaysNothing(const ArgValue& value) {
  const auto says_nothing = []<typename T>(const T& held) {
    if constexpr (kIsNumberList<T> || std::is_same_v<T, std::vector<std::string>> ||
                  std::is_same_v<T, std::vector<Scalar>>) {
      return held.size() == 0;
    } else if constexpr (std::is_same_v<T, DataType>) {
      return held == DataType::UNDEFINED;
    } else {
      return false;
    }
  };
  return std::visit(says_nothing, value);
}

// The numbers of `source` in a list of the type of `like`.
ArgValue ListLike(const ArgValue& like, const ArgValue& source) {
  if (like.index() == source.index()) return source;
  std::vector<int64_t> numbers;
  std::visit(
      [&]<typename T>(const T& list) {
        if constexpr (kIsNumberList<T>) numbers.assign(list.begin(), list.end());
      },
      source);
  const auto convert = [&]<typename T>(const T&) -> ArgValue {
    if constexpr (std::is_same_v<T, IntArray>) {
      return IntArray(numbers);
    } else if constexpr (kIsNumberList<T>) {
      return T(numbers.begin(), numbers.end());
    } else {
      return like;
    }
  };
  return std::visit(convert, like);
}

}  // namespace

Keywords::Keywords(const Operator& op) : op(op), extra_spellings(SpellingsOf(op.extras)) {
  for (const Operator::Arg& arg : op.args) arg_names.push_back(Intern(arg.name));
}

Arguments::Arguments(const Keywords& keywords, PyObject* const* args, Py_ssize_t count,
                     PyObject* names)
    : keywords_(keywords) {
  const Operator& op = keywords.op;
  const size_t size = op.args.size();
  if (std::max(size, op.outputs.size()) > kMostArguments) {
    Throw(ErrorCode::kInternal, op.name, ": it has more than ", kMostArguments,
          " arguments or outputs");
  }
  if (static_cast<size_t>(count) > size) {
    Throw(ErrorCode::kWrongType, op.name, ": got ", count,
          " positional arguments; expected at most ", size, ", and extras by keyword");
  }
  std::fill(std::copy_n(args, count, values_), values_ + size, nullptr);
  for (Py_ssize_t i = 0; names && i < PyTuple_GET_SIZE(names); ++i) {
    MatchKeyword(PyTuple_GET_ITEM(names, i), args[count + i]);
  }
  for (size_t i = 0; i < size; ++i) {
    const Operator::Arg& arg = op.args[i];
    if (!values_[i] && !arg.is_optional &&
        (static_cast<int>(i) < op.required || !arg.has_default)) {
      Throw(ErrorCode::kWrongType, op.name, ": ", arg.name, " is missing");
    }
    if (arg.kind != ArgKind::kAttribute && !arg.own_dtype) operands_[operand_count_++] = values_[i];
  }
  for (size_t i = 0; i < size; ++i) converted_[i] = &Convert(i);
  for (const auto [source, target] : op.default_from) {
    if (!SaysNothing(*converted_[target])) continue;
    converted_[target] =
        &owned_.Add([&] { return ListLike(*converted_[target], *converted_[source]); });
  }
  for (size_t i = 0; i < size; ++i) boxed_[i] = Box(*converted_[i]);
}

const ArgValue& Arguments::Convert(size_t index) {
  const Operator::Arg& arg = keywords_.op.args[index];
  PyObject* value = values_[index];
  if (!value) return arg.value;
  if (value == Py_None && (arg.is_optional || (arg.has_default && SaysNothing(arg.value)))) {
    return arg.value;
  }
  Source source = SourceOf(arg.name);
  if (arg.own_dtype) source.input_count = 0;
  if (arg.kind == ArgKind::kTensor) {
    return owned_.Add(
        [&] { return ArgValue(std::in_place_type<DenseTensor>, TensorFrom{value, source}); });
  }
  const auto convert = [&]<typename T>(const T&) {
    return ArgValue(std::in_place_type<T>, FromPython<T>(value, source));
  };
  return owned_.Add([&] { return std::visit(convert, arg.value); });
}

Source Arguments::SourceOf(const std::string& name) const {
  const Operator& op = keywords_.op;
  return {op.name, name, op.spatial_rank, operands_, operand_count_};
}

void Arguments::MatchKeyword(PyObject* name, PyObject* value) {
  const Operator& op = keywords_.op;
  // Only keywords that were built at run time, as from JSON, are not interned.
  for (bool by_value : {false, true}) {
    for (size_t i = 0; i < op.args.size(); ++i) {
      if (!IsSameName(name, keywords_.arg_names[i], by_value)) continue;
      if (values_[i])
        Throw(ErrorCode::kWrongType, op.name, ": ", op.args[i].name, " is given twice");
      values_[i] = value;
      return;
    }
    for (const ExtraSpelling& spelling : keywords_.extra_spellings) {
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

CallOptions Arguments::Options() const {
  GivenExtras given;
  for (const auto& [spelling, value] : extras_)
    given.Add(*spelling, value, SourceOf(*spelling->name));
  return ResolveOptions(keywords_.op, std::move(given));
}

}  // namespace phi::python
