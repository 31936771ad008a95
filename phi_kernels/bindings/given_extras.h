// Extras as keywords, under any of their spellings.
#pragma once

#include <vector>

#include "bindings/convert.h"

namespace phi::python {

struct ExtraSpelling {
  const std::string* name;
  PyObject* interned;
  const ExtraInfo* info;
  const ExtraInfo::FlagAlias* flag = nullptr;
};

std::vector<ExtraSpelling> SpellingsOf(const std::vector<const ExtraInfo*>& extras);

// The extras of one call or scope.
struct GivenExtras {
  // `stack_level` says whom a deprecation warning blames.
  void Add(const ExtraSpelling& spelling, PyObject* value, const Source& source,
           int stack_level = 1);

  // Whether outer scopes have no say in this extra any more.
  bool Decides(const ExtraInfo& info) const {
    return values.Find(info) || std::ranges::count(unset, &info);
  }

  Extras values;
  // Given as None, or as a flag alias that is False.
  std::vector<const ExtraInfo*> unset;
};

}  // namespace phi::python
