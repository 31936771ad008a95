#include "sleeping_pool.h"

#include <pthread.h>

namespace phi::inline rt {

namespace {

constexpr std::chrono::microseconds kLate(300), kPatience(1000);

}  // namespace

SleepingPool::~SleepingPool() {
  {
    const std::lock_guard lock(mutex_);
    is_closing_ = true;
  }
  has_work_.notify_all();
  for (Worker& worker : workers_) worker.thread.join();
}

bool SleepingPool::Start(Work work, void* data, int size) {
  // A worker for each other rank, since ranks may wait for each other.
  try {
    while (std::ssize(workers_) < size - 1) {
      std::list<Worker> fresh(1);
      fresh.front().thread = std::thread(&SleepingPool::Serve, this, std::ref(fresh.front()));
      workers_.splice(workers_.end(), fresh);
    }
  } catch (const std::exception&) {
    return false;
  }
  {
    const std::lock_guard lock(mutex_);
    work_ = work, data_ = data, size_ = size, next_rank_ = 1, unfinished_ = size - 1, ++teams_;
    const TeamClock::time_point now = TeamClock::now();
    for (Worker& worker : workers_) worker.called = worker.called.value_or(now);
  }
  has_work_.notify_all();
  return true;
}

void SleepingPool::Join() {
  std::unique_lock lock(mutex_);
  TakeRanks(lock);
  has_progress_.wait(lock, [&] { return unfinished_ == 0; });
}

void SleepingPool::Barrier() {
  std::unique_lock lock(mutex_);
  const unsigned passed = barriers_passed_;
  if (++at_barrier_ == size_) {
    at_barrier_ = 0, ++barriers_passed_;
    has_progress_.notify_all();
  }
  has_progress_.wait(lock, [&] { return barriers_passed_ != passed; });
}

void SleepingPool::Serve(Worker& self) {
  pthread_setname_np(pthread_self(), "phi-worker");
  // Waking up takes the CPU from no one. Where all are busy, the caller soon does the rank itself.
  const sched_param no_priority{};
  if (sched_getscheduler(0) == SCHED_OTHER) {
    pthread_setschedparam(pthread_self(), SCHED_BATCH, &no_priority);
  }
  std::unique_lock lock(mutex_);
  while (true) {
    has_work_.wait(lock, [&] { return is_closing_ || self.called; });
    if (is_closing_) return;
    // A worker that is late had to wait for a CPU, and would soon lose it with a rank half done. It
    // helps only a team that goes on for long, or cannot do without it.
    if (TeamClock::now() - *self.called > kLate) {
      const unsigned team = teams_;
      const TeamClock::time_point end = TeamClock::now() + kPatience;
      lock.unlock();
      std::this_thread::sleep_until(end);
      lock.lock();
      // How late it is this time tells whether a CPU has come free.
      if (teams_ != team) {
        self.called = end;
        continue;
      }
    }
    TakeRanks(lock);
    self.called.reset();
  }
}

void SleepingPool::TakeRanks(std::unique_lock<std::mutex>& lock) {
  while (next_rank_ < size_) {
    const int rank = next_rank_++;
    lock.unlock();
    work_(data_, rank);
    lock.lock();
    if (--unfinished_ == 0) has_progress_.notify_all();
  }
}

}  // namespace phi::inline rt
