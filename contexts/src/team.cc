#include "team.h"

#include <omp.h>

#include <algorithm>
#include <cstdlib>
#include <memory>
#include <optional>

#include "crowding.h"
#include "phi/core/abi.h"
#include "sleeping_pool.h"

// What GCC compiles OpenMP's pragmas to, and every OpenMP runtime for Linux exports.
extern "C" {
void GOMP_parallel_start(void (*)(void*), void*, unsigned);
void GOMP_parallel_end();
void GOMP_barrier();
bool GOMP_loop_static_start(long, long, long, long, long*, long*);
bool GOMP_loop_static_next(long*, long*);
void GOMP_loop_end_nowait();
}

namespace phi::inline rt {
namespace {

struct Team {
  void (*work)(void*);
  void* data;
  int size, max_threads;
  TeamClock::time_point start;
  SleepingPool* pool;
};

// A loop with `schedule(static, chunk)`: the ranks take chunks of its iterations in turn.
struct StaticLoop {
  long first, step, count, chunk, next;
};

constinit thread_local struct {
  Team own;
  // The pool's team that this thread is working for. OpenMP serves any that are nested in it.
  const Team* pooled;
  int rank, openmp_depth;
  StaticLoop loop;
} member{};
thread_local std::optional<StallWatch> caller_watch;
thread_local std::unique_ptr<SleepingPool> own_pool;

// Whoever says how OpenMP's threads wait gets those threads.
const bool has_wait_policy = std::getenv("OMP_WAIT_POLICY") || std::getenv("GOMP_SPINCOUNT");

bool IsInPool() { return member.pooled && member.openmp_depth == 0; }

void WorkWatched(void* data) {
  const Team& team = *static_cast<const Team*>(data);
  const StallWatch watch(team.start);
  team.work(team.data);
}

void WorkInPool(void* data, int rank) {
  member.pooled = static_cast<const Team*>(data), member.rank = rank;
  omp_set_num_threads(member.pooled->max_threads);  // OpenMP's members inherit it.
  member.pooled->work(member.pooled->data);
}

bool StartInPool(Team& team) {
  // If OpenMP has bound this thread to one CPU, workers would inherit that.
  if (team.size < 2 || has_wait_policy || omp_get_proc_bind() != omp_proc_bind_false) return false;
  if (!own_pool) own_pool.reset(new (std::nothrow) SleepingPool);
  team.pool = own_pool.get();
  if (!team.pool || !team.pool->Start(WorkInPool, &team, team.size)) return false;
  member.pooled = &team, member.rank = 0;
  return true;
}

}  // namespace

void StartTeam(void (*work)(void*), void* data, int size) {
  if (member.pooled || member.openmp_depth > 0 || omp_in_parallel()) {
    GOMP_parallel_start(work, data, member.pooled ? 1 : size);
  } else {
    const int most = omp_get_max_threads();
    Team& team = member.own = {
        work,   data, std::min(size ? size : most, omp_get_thread_limit()), most, TeamClock::now(),
        nullptr};
    if (IsCrowded(team.start) && StartInPool(team)) return;
    GOMP_parallel_start(WorkWatched, &team, size);
    caller_watch.emplace(team.start);
  }
  ++member.openmp_depth;
}

void JoinTeam() {
  if (IsInPool()) {
    member.pooled->pool->Join();
    member.pooled = nullptr;
    return;
  }
  if (--member.openmp_depth == 0) caller_watch.reset();
  GOMP_parallel_end();
}

int TeamRank() { return IsInPool() ? member.rank : omp_get_thread_num(); }
int TeamSize() { return IsInPool() ? member.pooled->size : omp_get_num_threads(); }

bool IsTeamNested() {
  return member.pooled || omp_get_active_level() >= omp_get_max_active_levels();
}

void EndWorkers() {
  own_pool.reset();
  omp_pause_resource_all(omp_pause_soft);
}

void ForgetWorkers() { static_cast<void>(own_pool.release()); }

// cmake/private_onednn.py has oneDNN call these in place of OpenMP's.
extern "C" {

PHI_API void phi_kernels_GOMP_parallel_start(void (*work)(void*), void* data, unsigned size) {
  StartTeam(work, data, size);
}
PHI_API void phi_kernels_GOMP_parallel_end() { JoinTeam(); }
PHI_API void phi_kernels_GOMP_parallel(void (*work)(void*), void* data, unsigned size, unsigned) {
  StartTeam(work, data, size);
  work(data);
  JoinTeam();
}
PHI_API void phi_kernels_GOMP_barrier() {
  IsInPool() ? member.pooled->pool->Barrier() : GOMP_barrier();
}
PHI_API int phi_kernels_omp_get_thread_num() { return TeamRank(); }
PHI_API int phi_kernels_omp_get_num_threads() { return TeamSize(); }
PHI_API int phi_kernels_omp_in_parallel() { return member.pooled || omp_in_parallel(); }

PHI_API bool phi_kernels_GOMP_loop_static_next(long* begin, long* end) {
  if (!IsInPool()) return GOMP_loop_static_next(begin, end);
  StaticLoop& loop = member.loop;
  if (loop.next >= loop.count) return false;
  *begin = loop.first + loop.next * loop.step;
  *end = loop.first + std::min(loop.next + loop.chunk, loop.count) * loop.step;
  loop.next += loop.chunk * TeamSize();
  return true;
}
PHI_API bool phi_kernels_GOMP_loop_static_start(long first, long last, long step, long chunk,
                                                long* begin, long* end) {
  if (!IsInPool()) return GOMP_loop_static_start(first, last, step, chunk, begin, end);
  const long count = (last - first + step + (step > 0 ? -1 : 1)) / step;
  if (chunk == 0) chunk = std::max(1L, (count + TeamSize() - 1) / TeamSize());
  member.loop = {first, step, count, chunk, chunk * TeamRank()};
  return phi_kernels_GOMP_loop_static_next(begin, end);
}
PHI_API void phi_kernels_GOMP_loop_end_nowait() {
  if (!IsInPool()) GOMP_loop_end_nowait();
}
}

}  // namespace phi::inline rt
