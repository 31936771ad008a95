// One block of memory for a program's intermediate results and scratch.
#pragma once

#include <thread>
#include <vector>

#include "launch/meter.h"
#include "phi/core/transient_memory.h"

namespace phi::programs {

// A run with new shapes records what each step allocates and when that is freed, which also covers
// views and a kernel's scratch. It knows nothing in advance, so each buffer takes the first gap of
// the block that holds it, or the heap if there is none; the block then grows for the next run.
//
// When the shapes repeat, the record is laid out as a whole and replayed, with no search and no
// bookkeeping. If a buffer outlives its record, the rest of that run uses the heap, and the next
// run records again.
class Arena final : public AllocatorAdapter, public TransientMemory {
 public:
  struct Buffer {
    size_t bytes;
    int first_step, last_step;
    size_t offset = 0;
    // It leaves with the results, so each run allocates it anew.
    bool is_output = false;
    // Buffers in the same place share one.
    size_t slot = 0;
  };

  Arena(Allocator& heap, int step_count);

  // The block grows past `limit` only for shapes that repeat.
  void BeginRun(bool repeats_shapes, size_t limit);
  void BeginStep(int step) { step_ = step; }
  // After the caller has dropped the tensors that no later step reads.
  void EndStep();
  void EndRun(const std::vector<DenseTensor>& outputs);
  // This run has left the recorded path.
  void Abandon() { mode_ = Mode::kAbandoned; }

  std::shared_ptr<Storage> Allocate(size_t bytes) override;
  Allocator& lasting() override { return heap_; }

  bool is_replaying() const { return mode_ == Mode::kReplaying; }
  bool IsRunningThread() const { return std::this_thread::get_id() == thread_; }
  bool Holds(const Storage& storage) const;
  size_t block_bytes() const { return block_bytes_; }
  // Of the block, or of the one that the next run will allocate.
  size_t bytes() const { return block_ ? block_bytes_ : needed_; }
  size_t requested_bytes() const { return requested_; }
  const std::vector<Buffer>& buffers() const { return buffers_; }

 private:
  enum class Mode { kRecording, kReplaying, kAbandoned };

  struct StepBuffers {
    size_t begin = 0, end = 0;
    std::vector<size_t> freed_slots;
  };

  std::shared_ptr<Storage> Record(size_t bytes);
  void EndRecording(const std::vector<DenseTensor>& outputs);
  void Reset();
  void Lay();
  void Carve(size_t limit);
  void ResizeBlock(size_t bytes);

  Allocator& heap_;
  Mode mode_ = Mode::kAbandoned;
  std::thread::id thread_;
  int step_ = 0;
  std::vector<Buffer> buffers_;  // By first step.
  // A slot is free when it holds the only reference.
  std::vector<std::shared_ptr<Storage>> slots_;
  std::vector<StepBuffers> steps_;
  // For each step, whether a buffer of it has outlived a run. A recording gives these the heap.
  std::vector<bool> escapes_;
  // While recording, the buffers not yet freed, by offset; while replaying, the outputs.
  std::vector<size_t> live_;
  std::shared_ptr<Storage> block_;
  size_t block_bytes_ = 0, needed_ = 0, requested_ = 0;
};

}  // namespace phi::programs
