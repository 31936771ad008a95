// PADDLE_ENFORCE_* and phi::errors::*, on top of phi::Error.
#pragma once

#include <algorithm>
#include <string>
#include <string_view>
#include <vector>

#include "phi/core/error.h"

namespace phi::errors {

// Paddle's messages use printf's marks, but any value may stand for any mark.
template <typename... Values>
Error Make(ErrorCode code, std::string_view format, const Values&... values) {
  const std::vector<std::string> texts = {StrCat(values)...};
  std::string message;
  for (size_t at = 0, used = 0; at < format.size(); ++at) {
    if (format[at] == '%' && format.substr(at + 1, 1) == "%") {
      message += format[++at];
    } else if (format[at] == '%' && used < texts.size()) {
      at = std::min(format.find_first_not_of("0123456789.+-#lhz", at + 1), format.size());
      message += texts[used++];
    } else {
      message += format[at];
    }
  }
  return Error(code, message);
}

#define PHI_COMPAT_ERROR(name, code)                             \
  template <typename... Values>                                  \
  Error name(std::string_view format, const Values&... values) { \
    return Make(ErrorCode::code, format, values...);             \
  }
PHI_COMPAT_ERROR(InvalidArgument, kInvalidArgument)
PHI_COMPAT_ERROR(NotFound, kInvalidArgument)
PHI_COMPAT_ERROR(OutOfRange, kInvalidArgument)
PHI_COMPAT_ERROR(PreconditionNotMet, kInvalidArgument)
PHI_COMPAT_ERROR(ResourceExhausted, kOutOfMemory)
PHI_COMPAT_ERROR(External, kInternal)
PHI_COMPAT_ERROR(Fatal, kInternal)
// These two decline the call, and the next implementation gets it.
PHI_COMPAT_ERROR(Unimplemented, kUnsupported)
PHI_COMPAT_ERROR(Unavailable, kUnsupported)
#undef PHI_COMPAT_ERROR

}  // namespace phi::errors

#define PADDLE_THROW(...) throw __VA_ARGS__
#define PADDLE_ENFORCE(condition, ...)           \
  do {                                           \
    if (!(condition)) PADDLE_THROW(__VA_ARGS__); \
  } while (false)
#define PADDLE_ENFORCE_EQ(a, b, ...) PADDLE_ENFORCE((a) == (b), __VA_ARGS__)
#define PADDLE_ENFORCE_NE(a, b, ...) PADDLE_ENFORCE((a) != (b), __VA_ARGS__)
#define PADDLE_ENFORCE_GT(a, b, ...) PADDLE_ENFORCE((a) > (b), __VA_ARGS__)
#define PADDLE_ENFORCE_GE(a, b, ...) PADDLE_ENFORCE((a) >= (b), __VA_ARGS__)
#define PADDLE_ENFORCE_LT(a, b, ...) PADDLE_ENFORCE((a) < (b), __VA_ARGS__)
#define PADDLE_ENFORCE_LE(a, b, ...) PADDLE_ENFORCE((a) <= (b), __VA_ARGS__)
#define PADDLE_ENFORCE_NOT_NULL(pointer, ...) PADDLE_ENFORCE((pointer) != nullptr, __VA_ARGS__)
