// The winners of exhaustive searches, kept in a file from one process to the next.
#pragma once

#include <string>

namespace phi::simd {

// `problem` and `winner` are single words. Entries count only on a CPU like this one.
// Empty if there is none.
std::string FindTuned(const std::string& problem);
// Returns the winner that stands: an earlier one, if another thread was first.
std::string KeepTuned(const std::string& problem, const std::string& winner);

}  // namespace phi::simd
