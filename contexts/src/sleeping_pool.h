// Threads that sleep whenever they wait, for the teams of one calling thread.
#pragma once

#include <condition_variable>
#include <list>
#include <mutex>
#include <optional>
#include <thread>

#include "crowding.h"

namespace phi::inline rt {

// A team's ranks go to whoever comes first. Once the caller has done rank 0, it takes those that no
// worker has started, so it never waits for a thread that has yet to get a CPU.
class SleepingPool {
 public:
  using Work = void (*)(void* data, int rank);

  SleepingPool() = default;
  SleepingPool(const SleepingPool&) = delete;
  ~SleepingPool();

  // False if the system refuses the threads. Otherwise the caller does rank 0, and then joins.
  bool Start(Work work, void* data, int size);
  void Join();
  // Returns once every rank has called it.
  void Barrier();

 private:
  struct Worker {
    std::thread thread;
    // When the first team started that it has not looked at.
    std::optional<TeamClock::time_point> called;
  };

  void Serve(Worker& self);
  void TakeRanks(std::unique_lock<std::mutex>& lock);

  std::list<Worker> workers_;
  std::mutex mutex_;
  std::condition_variable has_work_, has_progress_;
  Work work_ = nullptr;
  void* data_ = nullptr;
  int size_ = 0, next_rank_ = 0, unfinished_ = 0, at_barrier_ = 0;
  unsigned teams_ = 0, barriers_passed_ = 0;
  bool is_closing_ = false;
};

}  // namespace phi::inline rt
