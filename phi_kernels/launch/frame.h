// A plan, and what one thread needs to run it.
#pragma once

#include <utility>
#include <vector>

#include "launch/arena.h"

namespace phi::programs {

// Calls over numbered tensors, for one set of input shapes. Its frames only read it. A number may
// be used again, for a result of the same shape and dtype.
struct Plan {
  struct Step {
    const Operator& op;
    std::string origin;
    std::vector<ArgValue> args;
    CallOptions options;
    // For each argument, the tensors that it takes.
    std::vector<std::vector<int>> arg_tensors = {};
    std::vector<std::pair<const ExtraInfo*, int>> extra_tensors = {};
    // For each output, the tensors that it gives.
    std::vector<std::vector<int>> output_tensors = {};
    // The results that no later step reads.
    std::vector<int> last_read = {};
  };

  // Sets each step's `last_read`.
  void FindLastReads();

  const Backend& backend;
  int tensor_count;
  std::vector<int> inputs, outputs;
  std::vector<std::pair<int, DenseTensor>> constants = {};
  std::vector<Step> steps = {};
};

// The first run dispatches each step as an eager call would. Later ones call the same kernels,
// with bound arguments, their primitives at hand, and the arena. Needs no GIL. After a throw, a
// frame cannot be used again.
class Frame {
 public:
  // Frames of one plan share the primitives in `states`.
  Frame(const Plan& plan, StateStore& states);
  ~Frame();

  // `measurement`, if it is given, is filled by the time that Finish returns.
  void Start(const std::vector<DenseTensor>& inputs, Measurement* measurement);
  // Runs steps until all are done, which gives true, or about `slice` has passed.
  bool Advance(Clock::duration slice);
  std::vector<DenseTensor> Finish();

  // What the dispatcher reports for each step of the next run that it dispatches.
  void TraceInto(std::vector<Trace>* traces) { traces_ = traces; }
  const Arena& arena() const { return arena_; }
  // The block, the outputs that are still alive, and the packed weights that this frame has made.
  size_t held_bytes() const { return heap_.counts().live; }

 private:
  struct BoundStep;

  void Run(BoundStep& step);
  void Dispatch(BoundStep& step);
  bool Repeat(BoundStep& step);
  void Release(BoundStep& step);
  void CompleteMeasurement();

  const Plan& plan_;
  Meter heap_;
  Arena arena_;
  // Always set; an optional argument points at the optional, and any other at its tensor.
  std::vector<optional<DenseTensor>> tensors_;
  std::vector<std::unique_ptr<BoundStep>> steps_;
  size_t next_ = 0;
  Measurement* measurement_ = nullptr;
  size_t live_before_ = 0, block_bytes_ = 0;
  std::vector<Trace>* traces_ = nullptr;
};

}  // namespace phi::programs
