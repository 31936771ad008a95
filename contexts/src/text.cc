#include "phi/core/text.h"

#include <algorithm>
#include <cctype>
#include <charconv>
#include <numeric>

#include "phi/core/error.h"

namespace phi::inline rt {
namespace {

// The Levenshtein distance, ignoring case.
size_t EditDistance(std::string_view a, std::string_view b) {
  const auto lower = [](unsigned char c) { return std::tolower(c); };
  std::vector<size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (char letter : a) {
    size_t diagonal = row[0]++;
    for (size_t j = 1; j <= b.size(); ++j) {
      const size_t replaced = diagonal + (lower(letter) != lower(b[j - 1]));
      diagonal = row[j];
      row[j] = std::min({replaced, row[j] + 1, row[j - 1] + 1});
    }
  }
  return row.back();
}

}  // namespace

Error::~Error() = default;

void AppendFloat(std::string& text, double value) {
  char digits[32];
  text.append(digits, std::to_chars(digits, digits + sizeof digits, value).ptr);
}

std::string DidYouMean(std::string_view given, const std::vector<std::string>& known) {
  const std::string* closest = nullptr;
  size_t bound = given.size() / 3 + 2;
  for (const std::string& name : known) {
    const size_t distance = EditDistance(given, name);
    if (distance < bound && distance < name.size()) {
      bound = distance;
      closest = &name;
    }
  }
  return closest ? StrCat("; did you mean '", *closest, "'?") : "";
}

std::string SuggestOrList(std::string_view given, const std::vector<std::string>& known,
                          std::string_view lead) {
  const std::string suggestion = DidYouMean(given, known);
  return suggestion.empty() ? StrCat("; ", lead, " ", Join(known)) : suggestion;
}

}  // namespace phi::inline rt
