// Attributes cross Paddle as text, since its custom operators have no Scalar, DataType or list of
// doubles, and its saved models no infinity. A list is its items, each followed by a space. A
// string starts with ' and is percent-encoded. `None` asks for the default.
#pragma once

#include <charconv>
#include <cstdlib>

#include "phi/paddle/call.h"

namespace phi::inline rt {

inline constexpr std::string_view kNotGiven = "None";

// The parts of `text`, each of which ends at an `end`.
std::vector<std::string_view> SplitAfter(std::string_view text, char end);

template <typename T>
  requires std::is_arithmetic_v<T>
void Parse(std::string_view text, T* value) {
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), *value);
  PHI_CHECK(error == std::errc() && end == text.data() + text.size(), text, " is out of range");
}
void Parse(std::string_view text, bool* value);
void Parse(std::string_view text, float* value);
void Parse(std::string_view text, std::string* value);
void Parse(std::string_view text, Scalar* value);
void Parse(std::string_view text, IntArray* value);
void Parse(std::string_view text, DataType* value);
void Parse(std::string_view text, DataLayout* value);
void Parse(std::string_view text, Place* value);
// A dtype and then the sizes.
void Parse(std::string_view text, MetaTensor* value);

template <typename T>
void Parse(std::string_view text, std::vector<T>* values) {
  for (std::string_view item : SplitAfter(text, ' ')) {
    T value{};
    Parse(item, &value);
    values->push_back(std::move(value));
  }
}

// For Operator::Arg::parse.
template <typename T>
std::shared_ptr<const void> ParseAttribute(std::string_view text, T fallback = {}) {
  const auto value = std::make_shared<T>(text == kNotGiven ? std::move(fallback) : T{});
  if (text != kNotGiven) Parse(text, value.get());
  return value;
}

}  // namespace phi::inline rt
