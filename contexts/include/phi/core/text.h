// Builds messages. A type joins in by overloading AppendText.
#pragma once

#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include "phi/core/abi.h"

namespace phi::inline rt {

inline void AppendText(std::string& text, std::string_view part) { text += part; }
PHI_API void AppendFloat(std::string& text, double value);

template <typename T, std::enable_if_t<std::is_arithmetic_v<T>, int> = 0>
void AppendText(std::string& text, T value) {
  if constexpr (std::is_same_v<T, bool>) {
    text += value ? "True" : "False";
  } else if constexpr (std::is_floating_point_v<T>) {
    AppendFloat(text, value);
  } else {
    text += std::to_string(value);
  }
}

template <typename Range>
std::string Join(const Range& items, std::string_view separator = ", ") {
  std::string text;
  std::string_view between;
  for (const auto& item : items) {
    text += between;
    AppendText(text, item);
    between = separator;
  }
  return text;
}

template <typename T>
void AppendText(std::string& text, const std::vector<T>& items) {
  text.append("[").append(Join(items)).append("]");
}

template <typename... Parts>
std::string StrCat(const Parts&... parts) {
  std::string text;
  (AppendText(text, parts), ...);
  return text;
}

// "; did you mean 'x'?" if one of `known` is close to `given`, or else nothing.
PHI_API std::string DidYouMean(std::string_view given, const std::vector<std::string>& known);
// That suggestion, or else "; `lead` a, b, c".
PHI_API std::string SuggestOrList(std::string_view given, const std::vector<std::string>& known,
                                  std::string_view lead);

}  // namespace phi::inline rt
