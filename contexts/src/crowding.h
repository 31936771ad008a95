// Tells whether other work is taking CPUs from our threads.
//
// Each member of a team compares the time that has passed with the CPU time that it got. After
// enough such stalls the machine counts as crowded, for a while that doubles each time they resume.
#pragma once

#include <chrono>

namespace phi::inline rt {

using TeamClock = std::chrono::steady_clock;

bool IsCrowded(TeamClock::time_point now);

// Lives on one thread, for its part of a team's work.
class StallWatch {
 public:
  explicit StallWatch(TeamClock::time_point team_start);
  StallWatch(const StallWatch&) = delete;
  ~StallWatch();

 private:
  TeamClock::time_point team_start_;
  std::chrono::nanoseconds cpu_time_;
};

}  // namespace phi::inline rt
