// The order is fixed, and as unkind as CUDA allows: a thread runs until it has to wait, a warp runs
// from one barrier to the next before another starts, and odd blocks take their threads backwards.
// So code that needs a barrier which it lacks goes wrong on every run.
#include "scheduler.h"

#include <sanitizer/common_interface_defs.h>
#include <sys/mman.h>

#include <cstdio>
#include <cstdlib>

#ifndef __x86_64__
#error "the emulator switches stacks on x86-64 only"
#endif

// swapcontext would make two system calls for each switch, and there are millions.
extern "C" void emulator_switch(void** save, void* resume);
asm(R"(
  .pushsection .text
  .type emulator_switch, @function
emulator_switch:
  push %rbp; push %rbx; push %r12; push %r13; push %r14; push %r15
  mov %rsp, (%rdi)
  mov %rsi, %rsp
  pop %r15; pop %r14; pop %r13; pop %r12; pop %rbx; pop %rbp
  pop %rax
  jmp *%rax
  .popsection
)");

uint3 threadIdx, blockIdx;
dim3 blockDim, gridDim;

namespace emulator {
namespace {

constexpr int kMostThreads = 1024;
constexpr int kSavedRegisters = 6;
constexpr size_t kStackBytes = 256 << 10, kGuardBytes = 4096;

enum class Waiting { kShuffle, kBarrier, kFinished };

struct Stack {
  void* pointer = nullptr;
  const void* bottom = nullptr;
  size_t bytes = 0;
};

struct Fiber {
  Stack stack;
  Waiting waiting;
  // Two, since a lane offers its next value before the later lanes have read this one.
  uint64_t offered[2];
  unsigned shuffles;
};

Fiber fibers[kMostThreads];
Stack host;
Entry current_entry;
const void* current_closure;

void Require(bool holds, const char* otherwise) {
  if (holds) return;
  std::fprintf(stderr, "CUDA emulator: block %u: %s\n", blockIdx.x, otherwise);
  std::abort();
}

void Switch(Stack& from, const Stack& to) {
  void* fake_frames;
  __sanitizer_start_switch_fiber(&fake_frames, to.bottom, to.bytes);
  emulator_switch(&from.pointer, to.pointer);
  const bool on_fiber = &from != &host;
  __sanitizer_finish_switch_fiber(fake_frames, on_fiber ? &host.bottom : nullptr,
                                  on_fiber ? &host.bytes : nullptr);
}

void Yield(Waiting waiting) {
  Fiber& self = fibers[threadIdx.x];
  self.waiting = waiting;
  Switch(self.stack, host);
}

void FiberMain() {
  __sanitizer_finish_switch_fiber(nullptr, &host.bottom, &host.bytes);
  while (true) {
    current_entry(current_closure);
    Yield(Waiting::kFinished);
  }
}

Stack NewStack() {
  void* bottom = mmap(nullptr, kStackBytes, PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  Require(bottom != MAP_FAILED && mprotect(bottom, kGuardBytes, PROT_NONE) == 0,
          "no room for a stack");
  // As emulator_switch leaves a stack, under one word that stands for FiberMain's return address.
  void** entry = reinterpret_cast<void**>(static_cast<char*>(bottom) + kStackBytes) - 2;
  *entry = reinterpret_cast<void*>(&FiberMain);
  return {entry - kSavedRegisters, bottom, kStackBytes};
}

Waiting RunWarp(int warp, bool backwards) {
  while (true) {
    const Fiber& leader = fibers[warp * warpSize + (backwards ? warpSize - 1 : 0)];
    for (int i = 0; i < warpSize; ++i) {
      threadIdx.x = warp * warpSize + (backwards ? warpSize - 1 - i : i);
      Fiber& fiber = fibers[threadIdx.x];
      if (!fiber.stack.pointer) fiber.stack = NewStack();
      Switch(host, fiber.stack);
      Require(fiber.waiting == leader.waiting, "part of a warp skips a shuffle or a barrier");
    }
    if (leader.waiting != Waiting::kShuffle) return leader.waiting;
  }
}

void RunBlock(bool backwards) {
  const int warps = blockDim.x / warpSize;
  for (Waiting all = Waiting::kBarrier; all != Waiting::kFinished;) {
    for (int i = 0; i < warps; ++i) {
      const Waiting waiting = RunWarp(backwards ? warps - 1 - i : i, backwards);
      Require(i == 0 || waiting == all, "part of a block skips a barrier");
      all = waiting;
    }
  }
}

}  // namespace

void RunGrid(dim3 grid, dim3 block, Entry entry, const void* closure) {
  Require(block.x % warpSize == 0 && block.y * block.z * grid.z == 1,
          "only one row of whole warps, in a flat grid, is emulated");
  gridDim = grid;
  blockDim = block;
  current_entry = entry;
  current_closure = closure;
  for (blockIdx.y = 0; blockIdx.y < grid.y; ++blockIdx.y) {
    for (blockIdx.x = 0; blockIdx.x < grid.x; ++blockIdx.x) RunBlock(blockIdx.x % 2);
  }
}

void WaitForBlock() { Yield(Waiting::kBarrier); }

uint64_t Exchange(unsigned mask, uint64_t value, int source_lane) {
  Require(mask == ~0u && source_lane < warpSize, "only shuffles of a whole warp are emulated");
  Fiber& self = fibers[threadIdx.x];
  const int turn = self.shuffles++ % 2;
  self.offered[turn] = value;
  Yield(Waiting::kShuffle);
  return fibers[threadIdx.x / warpSize * warpSize + source_lane].offered[turn];
}

}  // namespace emulator
