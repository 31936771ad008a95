#include "launch/arena.h"

#include <algorithm>
#include <limits>
#include <map>

namespace phi::programs {
namespace {

class Slice final : public Storage {
 public:
  Slice(std::shared_ptr<Storage> block, size_t offset)
      : Storage(static_cast<char*>(block->data()) + offset, block->place(), true),
        block_(std::move(block)) {}

 private:
  std::shared_ptr<Storage> block_;
};

// Above every offset in a block.
constexpr size_t kOnTheHeap = std::numeric_limits<size_t>::max() / 2;

// Never 0, so that buffers that are live together differ in their offsets.
size_t Extent(const Arena::Buffer& buffer, Place place) {
  const size_t alignment = place.type == AllocationType::CPU ? 64 : 256;
  return (std::max<size_t>(buffer.bytes, 1) + alignment - 1) / alignment * alignment;
}

}  // namespace

Arena::Arena(Allocator& heap, int step_count)
    : AllocatorAdapter(heap.place()), heap_(heap), steps_(step_count), escapes_(step_count) {}

void Arena::BeginRun(bool repeats_shapes, size_t limit) {
  thread_ = std::this_thread::get_id();
  if (repeats_shapes && mode_ != Mode::kAbandoned) {
    if (std::exchange(mode_, Mode::kReplaying) == Mode::kRecording) Carve(limit);
    return;
  }
  mode_ = Mode::kRecording;
  buffers_.clear();
  Reset();
  // Doubling keeps the outgrown blocks, which the heap may pool, smaller together than this one.
  const size_t size = std::min(needed_ > block_bytes_ ? 2 * needed_ : block_bytes_, limit);
  if (size != block_bytes_) ResizeBlock(size);
  needed_ = 0;
}

std::shared_ptr<Storage> Arena::Allocate(size_t bytes) {
  if (!IsRunningThread()) return heap_.Allocate(bytes);
  requested_ += bytes;
  if (mode_ == Mode::kAbandoned) return heap_.Allocate(bytes);
  const StepBuffers& step = steps_[step_];
  for (size_t i = step.begin; i < step.end; ++i) {
    std::shared_ptr<Storage>& slot = slots_[buffers_[i].slot];
    if (buffers_[i].bytes != bytes || slot.use_count() > 1) continue;
    if (!slot) slot = heap_.Allocate(bytes);
    return slot;
  }
  return mode_ == Mode::kRecording ? Record(bytes) : heap_.Allocate(bytes);
}

std::shared_ptr<Storage> Arena::Record(size_t bytes) {
  Buffer buffer{.bytes = bytes, .first_step = step_, .last_step = step_, .slot = slots_.size()};
  const size_t extent = Extent(buffer, place());
  auto next = live_.begin();
  if (escapes_[step_] || bytes >= kOnTheHeap) {
    buffer.offset = kOnTheHeap;
    next = live_.end();
  } else {
    for (; next != live_.end() && buffers_[*next].offset < buffer.offset + extent; ++next) {
      buffer.offset = buffers_[*next].offset + Extent(buffers_[*next], place());
    }
    needed_ = std::max(needed_, buffer.offset + extent);
  }
  const bool fits = buffer.offset < block_bytes_ && extent <= block_bytes_ - buffer.offset;
  slots_.push_back(fits ? std::make_shared<Slice>(block_, buffer.offset) : heap_.Allocate(bytes));
  StepBuffers& step = steps_[step_];
  if (step.begin == step.end) step.begin = buffers_.size();
  live_.insert(next, buffers_.size());
  buffers_.push_back(buffer);
  step.end = buffers_.size();
  return slots_.back();
}

bool Arena::Holds(const Storage& storage) const {
  const auto address = [](const Storage& of) { return reinterpret_cast<uintptr_t>(of.data()); };
  return block_ && address(storage) - address(*block_) < block_bytes_;
}

void Arena::EndStep() {
  if (mode_ == Mode::kReplaying) {
    for (size_t slot : steps_[step_].freed_slots) {
      if (slots_[slot].use_count() > 1) Abandon();
    }
  } else if (mode_ == Mode::kRecording) {
    std::erase_if(live_, [&](size_t index) {
      buffers_[index].last_step = step_;
      std::shared_ptr<Storage>& slot = slots_[buffers_[index].slot];
      if (slot.use_count() == 1) slot.reset();
      return !slot;
    });
  }
}

void Arena::EndRun(const std::vector<DenseTensor>& outputs) {
  if (mode_ == Mode::kRecording) {
    EndRecording(outputs);
  } else if (mode_ == Mode::kReplaying) {
    for (size_t index : live_) slots_[buffers_[index].slot].reset();
  } else {
    buffers_.clear();
    Reset();
    ResizeBlock(0);  // Whoever has kept a buffer keeps the block.
  }
}

void Arena::EndRecording(const std::vector<DenseTensor>& outputs) {
  bool has_learnt = false;
  for (size_t index : live_) {
    Buffer& buffer = buffers_[index];
    buffer.is_output = std::ranges::count(outputs, slots_[buffer.slot], &DenseTensor::storage);
    has_learnt |= !escapes_[buffer.first_step];
    escapes_[buffer.first_step] = true;
    // The frame has copied it if it is an output, but a kernel may hold it too.
    if (Holds(*slots_[buffer.slot])) ResizeBlock(0);
  }
  // What else is still live, such as a table in a primitive, is not allocated again.
  std::erase_if(buffers_, [&](const Buffer& b) { return slots_[b.slot] && !b.is_output; });
  // This run made room in the block for buffers that the next will not put there.
  has_learnt ? Lay() : Reset();
}

void Arena::Reset() {
  for (StepBuffers& step : steps_) step = {};
  live_.clear();
  slots_.clear();
}

// From the largest buffer to the smallest, each takes the lowest offset that is free in its steps.
void Arena::Lay() {
  Reset();
  needed_ = 0;
  std::vector<Buffer*> by_size, by_offset;
  for (size_t i = 0; i < buffers_.size(); ++i) {
    Buffer& buffer = buffers_[i];
    StepBuffers& step = steps_[buffer.first_step];
    if (step.begin == step.end) step.begin = i;
    step.end = i + 1;
    if (buffer.is_output) {
      buffer.slot = live_.size();
      live_.push_back(i);
    } else {
      by_size.push_back(&buffer);
    }
  }
  std::ranges::stable_sort(by_size, std::greater(), &Buffer::bytes);
  std::map<std::pair<size_t, size_t>, size_t> slot_at;
  size_t slot_count = live_.size();
  for (Buffer* buffer : by_size) {
    size_t offset = 0;
    for (const Buffer* other : by_offset) {
      if (other->last_step < buffer->first_step || buffer->last_step < other->first_step) continue;
      if (offset + Extent(*buffer, place()) <= other->offset) break;
      offset = std::max(offset, other->offset + Extent(*other, place()));
    }
    buffer->offset = offset;
    by_offset.insert(std::ranges::upper_bound(by_offset, offset, {}, &Buffer::offset), buffer);
    needed_ = std::max(needed_, offset + Extent(*buffer, place()));
    buffer->slot = slot_at.try_emplace({offset, buffer->bytes}, slot_count).first->second;
    slot_count = std::max(slot_count, buffer->slot + 1);
    steps_[buffer->last_step].freed_slots.push_back(buffer->slot);
  }
  slots_.resize(slot_count);
}

void Arena::Carve(size_t limit) {
  Lay();
  if (needed_ > block_bytes_ || block_bytes_ > std::max(needed_, limit)) ResizeBlock(needed_);
  for (const Buffer& buffer : buffers_) {
    if (buffer.is_output || slots_[buffer.slot]) continue;
    slots_[buffer.slot] = std::make_shared<Slice>(block_, buffer.offset);
  }
}

void Arena::ResizeBlock(size_t bytes) {
  block_.reset();
  block_bytes_ = 0;
  if (bytes > 0) block_ = heap_.Allocate(bytes);
  block_bytes_ = bytes;
}

}  // namespace phi::programs
