// Measuring the time and memory of calls.
#pragma once

#include <atomic>
#include <chrono>
#include <string>
#include <tuple>

#include "phi/core/device.h"
#include "phi/core/kernel.h"

namespace phi::programs {

using Clock = std::chrono::steady_clock;

inline double Milliseconds(Clock::duration time) {
  return std::chrono::duration<double, std::milli>(time).count();
}

// Waits for the calling thread's kernels, which on a GPU may still be running.
inline void Synchronize(Place place) {
  if (place.type == AllocationType::GPU) GpuDevice()->Synchronize();
}

// Outlives its allocator, since the storages that it counts may.
struct ByteCounts {
  // Returns the bytes that are live now.
  size_t RestartPeak() { return peak = live.load(); }

  std::atomic<size_t> live{0}, peak{0}, total{0};
};

// An allocator that hands out another's memory.
class AllocatorAdapter : public Allocator {
 protected:
  using Allocator::Allocator;
  void* Obtain(size_t) final { return nullptr; }
  void Release(void*, size_t) noexcept final {}
};

// Counts what passes through it, apart from whatever else uses `source`.
class Meter final : public AllocatorAdapter {
 public:
  Meter(Allocator& source, std::shared_ptr<ByteCounts> counts)
      : AllocatorAdapter(source.place()), source_(source), counts_(std::move(counts)) {}

  std::shared_ptr<Storage> Allocate(size_t bytes) override {
    std::shared_ptr<Storage> storage = source_.Allocate(bytes);
    counts_->total += bytes;
    const size_t live = counts_->live += bytes;
    for (size_t peak = counts_->peak;
         live > peak && !counts_->peak.compare_exchange_weak(peak, live);) {
    }
    Storage* const counted = storage.get();
    return {counted, [storage = std::move(storage), counts = counts_, bytes](Storage*) mutable {
              counts->live -= bytes;
              storage.reset();
            }};
  }

  ByteCounts& counts() const { return *counts_; }

 private:
  Allocator& source_;
  std::shared_ptr<ByteCounts> counts_;
};

// One call, as OpCost shows it.
struct Row {
  Row(const Call& call, const Kernel& served, Clock::time_point start, Clock::time_point end)
      : op(call.op.name),
        kernel(StrCat(served.backend().name, "/", served.name())),
        start(start),
        end(end) {
    call.ForEachOutput([&](const std::string& name, const MetaTensor& out) {
      if (std::ranges::find(call.op.outputs, name, &Operator::Output::name)->intermediate) return;
      outputs += StrCat(outputs.empty() ? "" : ", ", out);
    });
  }

  auto AsTuple(Clock::time_point origin) const {
    return std::tuple(op, kernel, outputs, Milliseconds(start - origin), Milliseconds(end - start),
                      allocated_bytes, live_bytes);
  }

  std::string op, kernel, outputs;
  Clock::time_point start, end;
  size_t allocated_bytes = 0, live_bytes = 0;
};

struct Measurement {
  std::vector<Row> rows;
  size_t peak_bytes = 0;
};

}  // namespace phi::programs
