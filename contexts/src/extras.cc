#include "phi/core/extras.h"

#include <algorithm>

namespace phi::inline rt {

void Extras::Set(const ExtraInfo& info, Attribute value) {
  if (value.index() != info.default_value.index()) {
    Throw(ErrorCode::kWrongType, info.name, " is given a value of another type than its spec's");
  }
  const auto* text = std::get_if<std::string>(&value);
  if (text && !info.choices.empty()) {
    PHI_CHECK(std::ranges::count(info.choices, *text), info.name, " is '", *text,
              "'; expected one of '", Join(info.choices, "', '"), "'",
              DidYouMean(*text, info.choices));
  }
  for (Entry& entry : entries_) {
    if (entry.info != &info) continue;
    entry.value = std::move(value);
    return;
  }
  entries_.push_back({&info, std::move(value)});
}

const Attribute* Extras::Find(std::string_view name) const {
  for (const Entry& entry : entries_) {
    if (entry.info->IsCalled(name)) return &entry.value;
  }
  return nullptr;
}

bool ChangesResult(const Extras::Entry& entry) {
  if (!entry.info->changes_result) return false;
  return std::visit(
      [&]<typename T>(const T& value) {
        if constexpr (std::is_same_v<T, DenseTensor>) {
          return true;
        } else {
          return value != std::get<T>(entry.info->default_value);
        }
      },
      entry.value);
}

void AppendText(std::string& text, const Extras::Entry& entry) {
  const char* quote = std::holds_alternative<std::string>(entry.value) ? "'" : "";
  std::visit([&](const auto& value) { text += StrCat(entry.info->name, "=", quote, value, quote); },
             entry.value);
}

}  // namespace phi::inline rt
