// What one thread needs to run a plan.
#pragma once

#include <utility>
#include <vector>

#include "launch/arena.h"
#include "launch/plan.h"

namespace phi::programs {

// A run with new shapes dispatches each step as an eager call would. One that repeats them calls
// the same kernels, with bound arguments and their primitives at hand. Needs no GIL. After a throw,
// a frame cannot be used again.
class Frame {
 public:
  // Frames of one program share the primitives in `states`.
  Frame(const Plan& plan, StateStore& states);
  ~Frame();

  // `sizes` are those of the plan's size program for these inputs. `measurement`, if it is given,
  // is filled by the time that Finish returns.
  void Start(const std::vector<DenseTensor>& inputs, const std::shared_ptr<const Sizes>& sizes,
             size_t arena_limit, Measurement* measurement);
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
  std::shared_ptr<const Sizes> sizes_;
  size_t next_ = 0;
  Measurement* measurement_ = nullptr;
  size_t live_before_ = 0, block_bytes_ = 0;
  std::vector<Trace>* traces_ = nullptr;
};

}  // namespace phi::programs
