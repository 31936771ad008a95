#include "phi/core/warnings.h"

#include <atomic>
#include <cstdio>

namespace phi::inline rt {
namespace {

void Print(const std::string& message) {
  std::fprintf(stderr, "phi-kernels: %s\n", message.c_str());
}

std::atomic<void (*)(const std::string&)> current_handler{Print};

}  // namespace

void Warn(const std::string& message) { current_handler.load()(message); }
void SetWarningHandler(void (*handler)(const std::string&)) { current_handler = handler; }

}  // namespace phi::inline rt
