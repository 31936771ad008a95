// Open scopes form a chain in a context variable. A new task, and a thread from asyncio.to_thread,
// inherit that variable, so each scope also knows its owner, and counts only for that one.
#include "bindings/scope.h"

#include "bindings/errors.h"
#include "bindings/training.h"
#include "phi/core/registry.h"

namespace py = pybind11;
using namespace py::literals;

namespace phi::python {
namespace {

// What a `with` sets. Checked once, and then entered any number of times.
struct Settings {
  GivenExtras extras;
  const Backend* backend = nullptr;
  bool allow_fallback = true;
  std::optional<DataType> autocast;  // UNDEFINED turns it off.
  std::optional<bool> records;
};

PyObject* innermost_variable = nullptr;
int64_t open_scopes = 0;  // In the whole process; the GIL guards it.

// None if this thread runs no asyncio task.
py::object CurrentTask() {
  PyObject* asyncio = PyDict_GetItemString(PyImport_GetModuleDict(), "asyncio");
  if (!asyncio || !py::hasattr(asyncio, "current_task")) return py::none();
  const py::object loop = py::handle(asyncio).attr("_get_running_loop")();
  return loop.is_none() ? loop : py::handle(asyncio).attr("current_task")(loop);
}

class Scope {
 public:
  static py::object Open(std::shared_ptr<Settings> settings) {
    py::object self = py::cast(Scope());
    Scope& scope = self.cast<Scope&>();
    scope.outer_ = FirstOpen(Innermost());
    scope.task_ = CurrentTask();
    SetInnermost(self);
    // After setting the variable, which makes the thread's context if it had none.
    scope.context_ = py::reinterpret_borrow<py::object>(PyThreadState_Get()->context);
    scope.thread_ = PyThread_get_thread_ident();
    scope.settings_ = std::move(settings);
    ++open_scopes;
    call_interceptors += scope.settings_->autocast.has_value();
    return self;
  }

  // Any thread may close a scope, and in any order, as happens when generators hold them.
  void Close() {
    if (!settings_) return;
    --open_scopes;
    call_interceptors -= settings_->autocast.has_value();
    settings_ = nullptr;
    context_ = task_ = py::none();
    outer_ = FirstOpen(outer_);
    SetInnermost(FirstOpen(Innermost()));
  }

  bool IsOwnedHere() const {
    if (!settings_ || thread_ != PyThread_get_thread_ident()) return false;
    if (context_.ptr() != PyThreadState_Get()->context) return false;
    // Tasks have contexts of their own, unless they were made to share one.
    return task_.is_none() || task_.is(CurrentTask());
  }

  // From the innermost outwards.
  template <typename Visitor>
  static void ForEachOwned(Visitor&& visit) {
    for (py::object link = Innermost(); !link.is_none();) {
      const Scope& scope = link.cast<const Scope&>();
      if (const auto settings = scope.settings_; settings && scope.IsOwnedHere()) visit(*settings);
      link = py::object(scope.outer_);
    }
  }

 private:
  static py::object Innermost() {
    PyObject* scope;
    if (PyContextVar_Get(innermost_variable, Py_None, &scope) < 0) throw py::error_already_set();
    return py::reinterpret_steal<py::object>(scope);
  }

  static void SetInnermost(py::handle scope) {
    const auto token =
        py::reinterpret_steal<py::object>(PyContextVar_Set(innermost_variable, scope.ptr()));
    if (!token) throw py::error_already_set();
  }

  static py::object FirstOpen(py::object link) {
    while (!link.is_none() && !link.cast<const Scope&>().settings_) {
      link = py::object(link.cast<const Scope&>().outer_);
    }
    return link;
  }

  std::shared_ptr<const Settings> settings_;  // Null once closed.
  py::object outer_, context_, task_;
  unsigned long thread_ = 0;
};

// The object of a `with`. Were its methods written in Python, a Ctrl-C could stop one half-way,
// and leave the scope open for good.
class ScopeManager {
 public:
  explicit ScopeManager(std::shared_ptr<Settings> settings) : settings_(std::move(settings)) {}

  void Enter() {
    py::object scope = Scope::Open(settings_);
    open_.push_back(std::move(scope));
  }

  void Exit(const py::args&) {
    PHI_CHECK(!open_.empty(), "this scope is not open");
    const py::object scope = open_.size() == 1 ? open_.back() : NewestOwnedHere();
    std::erase_if(open_, [&](py::handle other) { return other.is(scope); });
    scope.cast<Scope&>().Close();
  }

 private:
  // Or else the newest: a generator that holds a scope can be finished by another thread or task.
  py::object NewestOwnedHere() const {
    const std::vector<py::object> newest_first(open_.rbegin(), open_.rend());
    const auto owned = std::ranges::find_if(
        newest_first, [](py::handle scope) { return scope.cast<const Scope&>().IsOwnedHere(); });
    return owned == newest_first.end() ? newest_first.front() : *owned;
  }

  std::shared_ptr<Settings> settings_;
  std::vector<py::object> open_;
};

std::shared_ptr<Settings> BackendSettings(py::handle name, py::handle fallback) {
  auto settings = std::make_shared<Settings>();
  settings->backend =
      &Registry::Current().GetBackend(FromPython<std::string>(name.ptr(), {"backend", "name"}));
  settings->allow_fallback = FromPython<bool>(fallback.ptr(), {"backend", "fallback"});
  return settings;
}

std::shared_ptr<Settings> ExtraSettings(const py::dict& keywords) {
  constexpr int kCallerOfExtraAttrs = 2;
  static const Registry* known_for = nullptr;
  static auto* spellings = new std::vector<ExtraSpelling>;
  if (std::exchange(known_for, &Registry::Current()) != &Registry::Current()) {
    *spellings = SpellingsOf(known_for->extras());
  }
  auto settings = std::make_shared<Settings>();
  for (const auto& [keyword, value] : keywords) {
    const std::string name = Printable(keyword.ptr());
    const auto found = std::ranges::find_if(*spellings, [&](auto& s) { return *s.name == name; });
    if (found == spellings->end()) {
      std::vector<std::string> known;
      for (const ExtraInfo* extra : known_for->extras()) known.push_back(extra->name);
      Throw(ErrorCode::kWrongType, "extra_attrs: no extra is named '", name, "'",
            SuggestOrList(name, known, "there are"));
    }
    settings->extras.Add(ExtraSpelling(*found), value.ptr(), {"extra_attrs", name},
                         kCallerOfExtraAttrs);
  }
  return settings;
}

std::shared_ptr<Settings> AutocastSettings(py::handle dtype, py::handle enabled) {
  const auto low = FromPython<DataType>(dtype.ptr(), {"autocast", "dtype"});
  PHI_CHECK(low == DataType::BFLOAT16 || low == DataType::FLOAT16, "autocast: dtype is ", low,
            "; expected bfloat16 or float16");
  auto settings = std::make_shared<Settings>();
  const bool is_on = FromPython<bool>(enabled.ptr(), {"autocast", "enabled"});
  settings->autocast = is_on ? low : DataType::UNDEFINED;
  return settings;
}

std::shared_ptr<Settings> RecordingSettings(bool records) {
  auto settings = std::make_shared<Settings>();
  settings->records = records;
  return settings;
}

bool IsHint(const ExtraInfo& info) {
  // This one is a claim about one call's ResidualData.
  return !info.changes_result && !(info.properties & kDeprecated) &&
         info.name != "fuse_residual_connection";
}

std::shared_ptr<Settings> OpenHintSettings() {
  CallOptions open = ResolveHints();
  auto settings = std::make_shared<Settings>();
  settings->extras.values = std::move(open.extras);
  settings->backend = open.backend;
  settings->allow_fallback = open.allow_fallback;
  return settings;
}

// Under their own names, whatever aliases were given.
py::dict ExtrasOf(const Settings& settings) {
  py::dict extras;
  for (const ExtraInfo* info : settings.extras.unset) extras[py::str(info->name)] = py::none();
  for (const auto& [info, value] : settings.extras.values) {
    if (!(info->properties & kDeprecated)) extras[py::str(info->name)] = ToPython(value);
  }
  return extras;
}

template <typename Filter>
CallOptions Resolve(GivenExtras&& given, Filter&& takes) {
  CallOptions options;
  if (open_scopes > 0) {
    Scope::ForEachOwned([&](const Settings& scope) {
      if (scope.backend && !options.backend) {
        options.backend = scope.backend;
        options.allow_fallback = scope.allow_fallback;
      }
      for (const auto& [info, value] : scope.extras.values) {
        if (takes(*info) && !given.Decides(*info)) given.values.Set(*info, value);
      }
      given.unset.insert(given.unset.end(), scope.extras.unset.begin(), scope.extras.unset.end());
    });
  }
  options.extras = std::move(given.values);
  return options;
}

}  // namespace

TrainingScopes ResolveTrainingScopes() {
  if (open_scopes == 0) return {};
  std::optional<DataType> autocast;
  std::optional<bool> records;
  Scope::ForEachOwned([&](const Settings& scope) {
    if (!autocast) autocast = scope.autocast;
    if (!records) records = scope.records;
  });
  return {autocast.value_or(DataType::UNDEFINED), records.value_or(true)};
}

CallOptions ResolveOptions(const Operator& op, GivenExtras given) {
  return Resolve(std::move(given), [&](const ExtraInfo& info) { return op.Lists(info); });
}

CallOptions ResolveHints() { return Resolve({}, IsHint); }

void BindScopes(py::module_& module) {
  innermost_variable = PyContextVar_New("phi_kernels_scope", nullptr);
  if (!innermost_variable) throw py::error_already_set();
  py::class_<Scope>(module, "OpenScope");
  py::class_<Settings, std::shared_ptr<Settings>>(module, "ScopeSettings")
      .def_static("of_backend", BackendSettings, "name"_a, "fallback"_a)
      .def_static("of_extras", ExtraSettings, "extras"_a)
      .def_static("of_autocast", AutocastSettings, "dtype"_a, "enabled"_a)
      .def_static("of_recording", RecordingSettings, "records"_a)
      .def_static("of_open_hints", OpenHintSettings)
      .def_property_readonly("extras", ExtrasOf);
  py::class_<ScopeManager>(module, "Scope",
                           "May be entered again, also while it is open and from several threads.")
      .def(py::init<std::shared_ptr<Settings>>())
      .def("__enter__", &ScopeManager::Enter)
      .def("__exit__", &ScopeManager::Exit);
}

}  // namespace phi::python
