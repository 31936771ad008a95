// Runs a function on a team of threads, for ParallelFor and for our copy of oneDNN.
//
// The threads are OpenMP's, which PyTorch shares with us. They spin while they wait, which is
// fastest as long as each has a CPU, and ruinous once one spins for a teammate that has none. How
// long they spin is a setting of the whole process, and not ours to change. So while the machine is
// crowded, a SleepingPool stands in for them. The ranks and their shares stay the same, and so do
// the results.
#pragma once

namespace phi::inline rt {

// Has `work(data)` called for every rank but 0, which the caller does before it calls JoinTeam.
// A `size` of 0 is OpenMP's count.
void StartTeam(void (*work)(void*), void* data, int size);
void JoinTeam();

// As omp_get_thread_num and omp_get_num_threads.
int TeamRank();
int TeamSize();
// Whether a team that this thread started would have one member.
bool IsTeamNested();

// Ends the calling thread's workers; its next team starts new ones.
void EndWorkers();
// In the child of a fork, which does not have them.
void ForgetWorkers();

}  // namespace phi::inline rt
