#include "phi/core/threading.h"

#include <omp.h>
#include <pthread.h>
#include <time.h>

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <exception>
#include <utility>

#include "cpu_quota.h"
#include "phi/core/caller_threads.h"
#include "phi/core/error.h"
#include "phi/core/fork_permit.h"
#include "phi/core/housekeeping.h"
#include "team.h"

namespace phi::inline rt {
namespace {

constexpr double kWorthSharing = 1 << 15;

std::atomic<int> chosen_threads{0};
constinit thread_local int caller_threads = 0;
const bool has_count_in_environment = std::getenv("OMP_NUM_THREADS") != nullptr;

// A kernel's primitives, scratch and teams must agree on one count, whatever other threads set
// meanwhile. So the outermost KernelRegion fixes it.
constinit thread_local struct {
  int depth = 0, threads = 0;
} open_regions;

// OpenMP reads the affinity once, as it loads, but worker processes are pinned later; and it knows
// nothing of quotas. Asking takes as long as a tiny kernel, so the affinity is trusted for one tick
// of the system's clock, and the quota for a tenth of a second.
int AllowedCpus() {
  constinit thread_local struct {
    int64_t time = -1;
    int cpus = 0;
  } affinity;
  static constinit std::atomic<int64_t> quota_expiry = 0;
  static constinit std::atomic<int> quota = 0;
  timespec clock;
  clock_gettime(CLOCK_MONOTONIC_COARSE, &clock);
  const int64_t now = clock.tv_sec * 1000 + clock.tv_nsec / 1'000'000;
  if (now != affinity.time) {
    if (now >= quota_expiry) quota = CpuQuota(), quota_expiry = now + 100;
    affinity = {now, std::min(omp_get_num_procs(), quota.load())};
  }
  return affinity.cpus;
}

int WantedThreads() {
  if (caller_threads) return caller_threads;
  if (const int chosen = chosen_threads.load(std::memory_order_relaxed)) return chosen;
  const int usual = omp_get_max_threads();
  return usual == 1 || has_count_in_environment ? usual : std::min(usual, AllowedCpus());
}

// Prefers the writer, so that a stream of kernels on other threads cannot starve a fork.
pthread_rwlock_t fork_lock = PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP;
thread_local int fork_guard_depth = 0;

// A child inherits the record of the worker threads, but not the threads, and would wait for
// them for ever. So they are ended first; the next kernel starts new ones.
void BeforeFork() {
  if (fork_guard_depth > 0) return;  // A kernel forks: waiting for it would never end.
  pthread_rwlock_wrlock(&fork_lock);
  EndWorkers();
}

void AfterForkInParent() {
  if (fork_guard_depth == 0) pthread_rwlock_unlock(&fork_lock);
}

void AfterForkInChild() {
  ForgetWorkers();
  fork_lock = PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP;
  if (fork_guard_depth > 0) pthread_rwlock_rdlock(&fork_lock);
}

[[maybe_unused]] const int fork_handlers =
    pthread_atfork(BeforeFork, AfterForkInParent, AfterForkInChild);

}  // namespace

void SetNumThreads(int count) {
  PHI_CHECK(count >= 0 && count <= kMaxThreads, "the thread count is ", count, "; expected 1 to ",
            kMaxThreads);
  chosen_threads = count;
}

int ExchangeCallerThreads(int count) {
  return std::exchange(caller_threads, std::clamp(count, 0, kMaxThreads));
}

// oneDNN's gemm convolution splits its work by the count that it is told, and silently skips part
// of it if OpenMP then grants fewer threads. So the count never exceeds what OpenMP will grant.
int NumThreads() {
  if (IsTeamNested()) return 1;
  if (open_regions.depth > 0) return open_regions.threads;
  return std::min(WantedThreads(), omp_get_thread_limit());
}

void WaitForRunningKernels(int most_seconds) {
  timespec deadline;
  clock_gettime(CLOCK_REALTIME, &deadline);
  deadline.tv_sec += most_seconds;
  if (pthread_rwlock_timedwrlock(&fork_lock, &deadline) == 0) pthread_rwlock_unlock(&fork_lock);
}

ForkGuard::ForkGuard() {
  if (fork_guard_depth++ == 0) pthread_rwlock_rdlock(&fork_lock);
}

ForkGuard::~ForkGuard() {
  if (--fork_guard_depth == 0) pthread_rwlock_unlock(&fork_lock);
}

ForkPermit::ForkPermit() : suspended_depth_(std::exchange(fork_guard_depth, 0)) {
  if (suspended_depth_ > 0) pthread_rwlock_unlock(&fork_lock);
}

ForkPermit::~ForkPermit() {
  if (suspended_depth_ > 0) pthread_rwlock_rdlock(&fork_lock);
  fork_guard_depth = suspended_depth_;
}

KernelRegion::KernelRegion()
    : outer_threads_(omp_get_max_threads()), outer_dynamic_(omp_get_dynamic()) {
  const int threads = NumThreads();
  if (open_regions.depth++ == 0) open_regions.threads = threads;
  if (threads != outer_threads_) omp_set_num_threads(threads);
  if (outer_dynamic_) omp_set_dynamic(0);
}

KernelRegion::~KernelRegion() {
  --open_regions.depth;
  omp_set_num_threads(outer_threads_);
  if (outer_dynamic_) omp_set_dynamic(1);
}

void ParallelFor(int64_t count, int64_t cost_each,
                 const std::function<void(int64_t, int64_t)>& body) {
  if (count < 2 || static_cast<double>(count) * cost_each < kWorthSharing) {
    if (count > 0) body(0, count);
    return;
  }
  const KernelRegion region;
  if (NumThreads() == 1) return body(0, count);
  std::exception_ptr failure;
  std::atomic_flag failed;
  auto work = [&] {
    const int64_t share = (count - 1) / TeamSize() + 1, begin = share * TeamRank();
    // The caller's guard covers the workers; one that waited behind a pending fork would deadlock.
    ++fork_guard_depth;
    try {
      if (begin < count) body(begin, std::min(begin + share, count));
    } catch (...) {
      if (!failed.test_and_set()) failure = std::current_exception();
    }
    --fork_guard_depth;
  };
  StartTeam([](void* erased) { (*static_cast<decltype(work)*>(erased))(); }, &work, 0);
  work();
  JoinTeam();
  if (failure) std::rethrow_exception(failure);
}

}  // namespace phi::inline rt
