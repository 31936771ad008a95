#include "phi/paddle/attributes.h"

namespace phi::inline rt {

std::vector<std::string_view> SplitAfter(std::string_view text, char end) {
  std::vector<std::string_view> parts;
  for (size_t at; (at = text.find(end)) != text.npos; text.remove_prefix(at + 1)) {
    parts.push_back(text.substr(0, at));
  }
  return parts;
}

void Parse(std::string_view text, bool* value) { *value = text == "True"; }

// Rounded from the double that Python had.
void Parse(std::string_view text, float* value) {
  double wide;
  Parse(text, &wide);
  *value = static_cast<float>(wide);
}

void Parse(std::string_view text, std::string* value) {
  for (size_t at = 1; at < text.size(); ++at) {
    unsigned char byte = text[at];
    if (byte == '%' && at + 2 < text.size()) {
      std::from_chars(text.data() + at + 1, text.data() + at + 3, byte, 16);
      at += 2;
    }
    value->push_back(byte);
  }
}

void Parse(std::string_view text, Scalar* value) {
  const auto as = [&](auto number) {
    Parse(text, &number);
    *value = Scalar(number);
  };
  if (text == "True" || text == "False") return as(false);
  text.find_first_not_of("-0123456789") == text.npos ? as(int64_t{0}) : as(0.0);
}

void Parse(std::string_view text, IntArray* value) {
  std::vector<int64_t> items;
  Parse(text, &items);
  *value = IntArray(items);
}

void Parse(std::string_view text, DataType* value) {
  for (int code = 0; code < static_cast<int>(DataType::NUM_DATA_TYPES); ++code) {
    *value = static_cast<DataType>(code);
    if (NameOf(*value) == text) return;
  }
  Throw(ErrorCode::kWrongType, text, " is not a dtype of Paddle's");
}

void Parse(std::string_view text, DataLayout* value) {
  std::string name;
  Parse(text, &name);
  *value = common::StringToDataLayout(name);
}

void Parse(std::string_view text, Place* value) {
  PHI_CHECK(text == "cpu", text, " is not the CPU");
  *value = CPUPlace();
}

void Parse(std::string_view text, MetaTensor* value) {
  const size_t space = text.find(' ');
  DataType dtype;
  std::vector<int64_t> sizes;
  Parse(text.substr(0, space), &dtype);
  Parse(text.substr(space + 1), &sizes);
  *value = MetaTensor(dtype, DDim(sizes.begin(), sizes.end()));
}

}  // namespace phi::inline rt
