// Backend-specific attributes and inputs, which stay out of kernel signatures.
#pragma once

#include <algorithm>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "phi/core/attribute.h"

namespace phi::inline rt {

enum ExtraProperty : unsigned { kDeprecated = 1, kSchedule = 2, kOneDNN = 4, kGPUDNN = 8 };

// An extra's declaration. Its address is its identity, so no lookup touches a string.
struct ExtraInfo {
  // A bool under another name, whose True sets this extra to `value`.
  struct FlagAlias {
    std::string name, value;
  };

  std::string name;
  Attribute default_value;
  unsigned properties = 0;
  bool changes_result = false;
  std::vector<std::string> choices;
  std::vector<std::string> aliases;
  std::vector<FlagAlias> flag_aliases;

  bool IsCalled(std::string_view spelling) const {
    return name == spelling || std::count(aliases.begin(), aliases.end(), spelling);
  }
  bool is_input() const { return std::holds_alternative<DenseTensor>(default_value); }
};

// The typed key of an extra; phi/ops/extras.h has one for each entry of extras.yaml.
template <typename T>
struct Extra : ExtraInfo {};

// The extras of one call or scope.
class PHI_API Extras {
 public:
  struct Entry {
    const ExtraInfo* info;
    Attribute value;
  };

  // Checks the type and the choices, and replaces an earlier value.
  void Set(const ExtraInfo& info, Attribute value);

  const Attribute* Find(const ExtraInfo& info) const {
    for (const Entry& entry : entries_) {
      if (entry.info == &info) return &entry.value;
    }
    return nullptr;
  }
  const Attribute* Find(std::string_view name) const;
  template <typename T>
  const T* Find(const Extra<T>& key) const {
    return std::get_if<T>(Find(static_cast<const ExtraInfo&>(key)));
  }
  // The value, or the spec's default.
  template <typename T>
  const T& Get(const Extra<T>& key) const {
    const T* value = Find(key);
    return value ? *value : std::get<T>(key.default_value);
  }

  auto begin() const { return entries_.begin(); }
  auto end() const { return entries_.end(); }
  auto begin() { return entries_.begin(); }
  auto end() { return entries_.end(); }

 private:
  std::vector<Entry> entries_;
};

// Whether a kernel that ignored this entry could give another result.
PHI_API bool ChangesResult(const Extras::Entry& entry);
// Such as `fuse_activation='relu'`.
PHI_API void AppendText(std::string& text, const Extras::Entry& entry);

}  // namespace phi::inline rt
