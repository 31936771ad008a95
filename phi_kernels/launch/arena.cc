#include "launch/arena.h"

#include <algorithm>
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

// Never 0, so that buffers that are live together differ in their offsets.
size_t Extent(const Arena::Buffer& buffer, Place place) {
  const size_t alignment = place.type == AllocationType::CPU ? 64 : 256;
  return (std::max<size_t>(buffer.bytes, 1) + alignment - 1) / alignment * alignment;
}

}  // namespace

Arena::Arena(Allocator& heap, int step_count)
    : AllocatorAdapter(heap.place()), heap_(heap), steps_(step_count) {}

void Arena::BeginRun() {
  thread_ = std::this_thread::get_id();
  if (mode_ == Mode::kAbandoned) {
    mode_ = Mode::kRecording;
  } else if (!is_carved_) {
    Carve();
  }
}

std::shared_ptr<Storage> Arena::Allocate(size_t bytes) {
  if (!IsRunningThread()) return heap_.Allocate(bytes);
  requested_ += bytes;
  if (mode_ == Mode::kAbandoned) return heap_.Allocate(bytes);
  StepBuffers& step = steps_[step_];
  for (size_t i = step.begin; i < step.end; ++i) {
    Buffer& buffer = buffers_[i];
    std::shared_ptr<Storage>& slot = slots_[buffer.slot];
    if (buffer.bytes != bytes || slot.use_count() > 1) continue;
    if (!slot) slot = heap_.Allocate(bytes);
    buffer.was_used = true;
    return slot;
  }
  if (mode_ != Mode::kRecording) return heap_.Allocate(bytes);
  slots_.push_back(heap_.Allocate(bytes));
  if (step.begin == step.end) step.begin = buffers_.size();
  live_.push_back(buffers_.size());
  buffers_.push_back(
      {.bytes = bytes, .first_step = step_, .last_step = step_, .slot = slots_.size() - 1});
  step.end = buffers_.size();
  return slots_.back();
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
  if (mode_ == Mode::kAbandoned) {
    buffers_.clear();
    Lay();
  } else if (mode_ == Mode::kRecording) {
    for (size_t index : live_) {
      Buffer& buffer = buffers_[index];
      buffer.is_output = std::ranges::count(outputs, slots_[buffer.slot], &DenseTensor::storage);
    }
    // What else is still live, such as a packed weight, is not allocated again.
    std::erase_if(buffers_, [&](const Buffer& b) { return slots_[b.slot] && !b.is_output; });
    Lay();
    mode_ = Mode::kReplaying;
    is_first_replay_ = true;
  } else {
    for (size_t index : live_) slots_[buffers_[index].slot].reset();
    // Nor is the scratch that packing it took.
    if (std::exchange(is_first_replay_, false) &&
        std::erase_if(buffers_, [](const Buffer& buffer) { return !buffer.was_used; })) {
      Lay();
    }
  }
}

// From the largest buffer to the smallest, each takes the lowest offset that is free in its steps.
void Arena::Lay() {
  steps_.assign(steps_.size(), {});
  live_.clear();
  slots_.clear();
  bytes_ = 0;
  is_carved_ = false;
  std::vector<Buffer*> by_size, by_offset;
  for (size_t i = 0; i < buffers_.size(); ++i) {
    Buffer& buffer = buffers_[i];
    buffer.was_used = false;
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
    bytes_ = std::max(bytes_, offset + Extent(*buffer, place()));
    buffer->slot = slot_at.try_emplace({offset, buffer->bytes}, slot_count).first->second;
    slot_count = std::max(slot_count, buffer->slot + 1);
    steps_[buffer->last_step].freed_slots.push_back(buffer->slot);
  }
  slots_.resize(slot_count);
}

void Arena::Carve() {
  const std::shared_ptr<Storage> block = heap_.Allocate(bytes_);
  for (const Buffer& buffer : buffers_) {
    if (buffer.is_output || slots_[buffer.slot]) continue;
    slots_[buffer.slot] = std::make_shared<Slice>(block, buffer.offset);
  }
  is_carved_ = true;
}

}  // namespace phi::programs
