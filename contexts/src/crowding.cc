#include "crowding.h"

#include <sys/resource.h>
#include <time.h>

#include <algorithm>
#include <atomic>
#include <utility>

namespace phi::inline rt {
namespace {

using namespace std::chrono_literals;
using std::chrono::nanoseconds;

// A stall is a good part of a time slice, and so longer than waking a thread takes.
constexpr nanoseconds kShortestStall = 1ms, kTolerated = 10ms, kWindow = 50ms;
constexpr nanoseconds kShortestSpell = 500ms, kLongestSpell = 4s;

// Threads may race to change these, which at worst moves the end of a spell.
std::atomic<TeamClock::time_point> crowded_until, window_end;
std::atomic<nanoseconds> stalled, spell;

nanoseconds CpuTimeOfThisThread() {
  timespec time;
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
  return std::chrono::seconds(time.tv_sec) + nanoseconds(time.tv_nsec);
}

// Since it last asked. Otherwise a hypervisor took the time, and sleeping would give it to no one.
bool WasPreempted() {
  constinit thread_local long known = 0;
  rusage usage{};
  getrusage(RUSAGE_THREAD, &usage);
  return std::exchange(known, usage.ru_nivcsw) != usage.ru_nivcsw;
}

void CountStall(TeamClock::time_point now, nanoseconds length) {
  if (IsCrowded(now)) return;
  const bool resumes = now - length < crowded_until.load() + kWindow;
  if (now > window_end.load()) window_end = now + kWindow, stalled = 0ns;
  if ((stalled = stalled.load() + length) < kTolerated && !resumes) return;
  spell = resumes ? std::min(2 * spell.load(), kLongestSpell) : kShortestSpell;
  crowded_until = now + spell.load();
}

}  // namespace

bool IsCrowded(TeamClock::time_point now) {
  return now < crowded_until.load(std::memory_order_relaxed);
}

StallWatch::StallWatch(TeamClock::time_point team_start)
    : team_start_(team_start), cpu_time_(CpuTimeOfThisThread()) {}

StallWatch::~StallWatch() {
  const TeamClock::time_point now = TeamClock::now();
  if (now - team_start_ < kShortestStall) return;
  const nanoseconds lost = now - team_start_ - (CpuTimeOfThisThread() - cpu_time_);
  if (lost >= kShortestStall && WasPreempted()) CountStall(now, lost);
}

}  // namespace phi::inline rt
