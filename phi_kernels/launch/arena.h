// One block of memory for a program's intermediate results and scratch.
#pragma once

#include <thread>
#include <vector>

#include "launch/meter.h"

namespace phi::programs {

// One run records what each step allocates and when that is freed, which also covers views and a
// kernel's scratch. Later runs get the same buffers from one block, in which those that are never
// live together overlap. If a buffer outlives its record, the rest of that run uses the heap, and
// the next run records again.
class Arena final : public AllocatorAdapter {
 public:
  struct Buffer {
    size_t bytes;
    int first_step, last_step;
    size_t offset = 0;
    // It leaves with the results, so each run allocates it anew.
    bool is_output = false;
    bool was_used = false;
    // Buffers in the same place share one.
    size_t slot = 0;
  };

  Arena(Allocator& heap, int step_count);

  void BeginRun();
  void BeginStep(int step) { step_ = step; }
  // After the caller has dropped the tensors that no later step reads.
  void EndStep();
  void EndRun(const std::vector<DenseTensor>& outputs);
  // This run has left the recorded path.
  void Abandon() { mode_ = Mode::kAbandoned; }

  std::shared_ptr<Storage> Allocate(size_t bytes) override;

  bool is_replaying() const { return mode_ == Mode::kReplaying; }
  bool IsRunningThread() const { return std::this_thread::get_id() == thread_; }
  // Of the block, which the first run after a recording allocates.
  size_t bytes() const { return bytes_; }
  size_t requested_bytes() const { return requested_; }
  const std::vector<Buffer>& buffers() const { return buffers_; }

 private:
  enum class Mode { kRecording, kReplaying, kAbandoned };

  struct StepBuffers {
    size_t begin = 0, end = 0;
    std::vector<size_t> freed_slots;
  };

  void Lay();
  void Carve();

  Allocator& heap_;
  Mode mode_ = Mode::kAbandoned;
  std::thread::id thread_;
  int step_ = 0;
  std::vector<Buffer> buffers_;  // By first step.
  // A slot is free when it holds the only reference.
  std::vector<std::shared_ptr<Storage>> slots_;
  std::vector<StepBuffers> steps_;
  std::vector<size_t> live_;  // While recording, the buffers not yet freed; then the outputs.
  size_t bytes_ = 0, requested_ = 0;
  bool is_carved_ = false, is_first_replay_ = false;
};

}  // namespace phi::programs
