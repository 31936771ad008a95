// The part of glog that Paddle's headers use, since its wheel lacks glog's.
#pragma once

#include <iostream>
#include <sstream>
#include <stdexcept>

namespace phi_glog {

enum class Level { kINFO, kWARNING, kERROR, kFATAL };

// Prints its line at the end of the statement. A fatal one throws, so that Python survives.
class Line {
 public:
  explicit Line(Level level) : level_(level) {}
  ~Line() noexcept(false) {
    if (level_ == Level::kFATAL && !std::uncaught_exceptions())
      throw std::runtime_error(text_.str());
    std::cerr << text_.str() + "\n";
  }
  std::ostream& stream() { return text_; }

 private:
  Level level_;
  std::ostringstream text_;
};

// Binds less tightly than <<, and makes both arms of the condition void.
struct End {
  void operator&(std::ostream&) {}
};

}  // namespace phi_glog

#define LOG(level) ::phi_glog::Line(::phi_glog::Level::k##level).stream()
#define LOG_IF(level, condition) !(condition) ? void() : ::phi_glog::End() & LOG(level)
#define LOG_FIRST_N(level, count) \
  LOG_IF(level, [] {              \
    static int seen;              \
    return seen++;                \
  }() < (count))
#define VLOG_IS_ON(verbosity) false
#define VLOG(verbosity) LOG_IF(INFO, false)
#define VLOG_IF(verbosity, condition) LOG_IF(INFO, false)
#define DLOG(level) LOG_IF(level, false)
#define CHECK(condition) LOG_IF(FATAL, !(condition)) << "Check failed: " #condition " "
#define CHECK_EQ(a, b) CHECK((a) == (b))
#define CHECK_NE(a, b) CHECK((a) != (b))
#define CHECK_LT(a, b) CHECK((a) < (b))
#define CHECK_LE(a, b) CHECK((a) <= (b))
#define CHECK_GT(a, b) CHECK((a) > (b))
#define CHECK_GE(a, b) CHECK((a) >= (b))
