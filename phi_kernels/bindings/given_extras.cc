#include "bindings/given_extras.h"

#include "bindings/errors.h"

namespace phi::python {

std::vector<ExtraSpelling> SpellingsOf(const std::vector<const ExtraInfo*>& extras) {
  std::vector<ExtraSpelling> spellings;
  for (const ExtraInfo* info : extras) {
    spellings.push_back({&info->name, Intern(info->name), info});
    for (const auto& alias : info->aliases) spellings.push_back({&alias, Intern(alias), info});
    for (const auto& flag : info->flag_aliases) {
      spellings.push_back({&flag.name, Intern(flag.name), info, &flag});
    }
  }
  return spellings;
}

void GivenExtras::Add(const ExtraSpelling& spelling, PyObject* value, const Source& source,
                      int stack_level) {
  const ExtraInfo& info = *spelling.info;
  if (value == Py_None || (spelling.flag && !FromPython<bool>(value, source))) {
    return unset.push_back(&info);
  }
  if (info.properties & kDeprecated) {
    Warn(PyExc_DeprecationWarning,
         StrCat(source.function, ": ", source.name, " is deprecated and has no effect"),
         stack_level);
  }
  const auto convert = [&]<typename T>(const T&) -> Attribute {
    return FromPython<T>(value, source);
  };
  Extras::Entry entry{&info, spelling.flag ? Attribute(spelling.flag->value)
                                           : std::visit(convert, info.default_value)};

  if (const Attribute* earlier = values.Find(info)) {
    // Saved models spell "no activation" as '' beside fuse_relu=True.
    const auto says_nothing = [&](const Attribute& given) {
      return !info.flag_aliases.empty() && !ChangesResult({&info, given});
    };
    if (says_nothing(entry.value)) return;
    const std::string first = StrCat(Extras::Entry{&info, *earlier}), second = StrCat(entry);
    PHI_CHECK(says_nothing(*earlier) || (first == second && !info.is_input()), source.function,
              ": ", source.name, " sets ", second, ", but another spelling of it sets ", first);
  }
  try {
    values.Set(info, std::move(entry.value));
  } catch (const Error& error) {
    Throw(error.code(), source.function, ": ", error.what());
  }
}

}  // namespace phi::python
