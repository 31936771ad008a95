#pragma once

#include <stdexcept>
#include <string>

#include "phi/core/text.h"

namespace phi::inline rt {

enum class ErrorCode {
  kInvalidArgument,
  kWrongType,
  // Thrown by a kernel, this declines the call, and the next implementation gets it.
  kUnsupported,
  kOutOfMemory,
  kPlugin,
  kInternal,
};

class PHI_API Error : public std::runtime_error {
 public:
  Error(ErrorCode code, const std::string& message) : std::runtime_error(message), code_(code) {}
  ~Error() override;
  ErrorCode code() const { return code_; }

 private:
  ErrorCode code_;
};

template <typename... Parts>
[[noreturn, gnu::cold, gnu::noinline]] void Throw(ErrorCode code, const Parts&... parts) {
  throw Error(code, StrCat(parts...));
}

}  // namespace phi::inline rt

// Refuses a wrong value. The message is built only on failure; the dispatcher adds the operator.
#define PHI_CHECK(condition, ...)                                                    \
  do {                                                                               \
    if (!(condition)) ::phi::Throw(::phi::ErrorCode::kInvalidArgument, __VA_ARGS__); \
  } while (false)
