#include "programs/arena.h"

#include <algorithm>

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

size_t Aligned(size_t bytes, Place place) {
  const size_t alignment = place.type == AllocationType::CPU ? 64 : 256;
  return (bytes + alignment - 1) / alignment * alignment;
}

}  // namespace

Arena::Arena(Allocator& heap, int step_count)
    : AllocatorAdapter(heap.place()), heap_(heap), steps_(step_count) {}

void Arena::BeginRun() {
  thread_ = std::this_thread::get_id();
  if (mode_ == Mode::kAbandoned) {
    mode_ = Mode::kRecording;
    buffers_.clear();
    live_.clear();
    steps_.assign(steps_.size(), {});
    bytes_ = 0;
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
    if (buffer.bytes != bytes || buffer.storage.use_count() > 1) continue;
    if (!buffer.storage) buffer.storage = heap_.Allocate(bytes);
    buffer.was_used = true;
    return buffer.storage;
  }
  std::shared_ptr<Storage> storage = heap_.Allocate(bytes);
  if (mode_ == Mode::kRecording) {
    if (step.begin == step.end) step.begin = buffers_.size();
    live_.push_back(buffers_.size());
    buffers_.push_back({.bytes = bytes, .first_step = step_, .last_step = -1, .storage = storage});
    step.end = buffers_.size();
  }
  return storage;
}

void Arena::EndStep() {
  if (mode_ == Mode::kReplaying) {
    for (size_t index : steps_[step_].last_read) {
      if (buffers_[index].storage.use_count() > 1) Abandon();
    }
  } else if (mode_ == Mode::kRecording) {
    std::erase_if(live_, [&](size_t index) {
      Buffer& buffer = buffers_[index];
      if (buffer.storage.use_count() > 1) return false;
      buffer.last_step = step_;
      buffer.storage.reset();
      return true;
    });
  }
}

void Arena::EndRun(const std::vector<DenseTensor>& outputs) {
  if (mode_ == Mode::kAbandoned) {
    buffers_.clear();
    bytes_ = 0;
  } else if (mode_ == Mode::kRecording) {
    for (size_t index : live_) {
      Buffer& buffer = buffers_[index];
      buffer.is_output = std::ranges::count(outputs, buffer.storage, &DenseTensor::storage) > 0;
      buffer.last_step = static_cast<int>(steps_.size()) - 1;
    }
    // What else is still live, such as a packed weight, is not allocated again.
    std::erase_if(buffers_, [](const Buffer& b) { return b.storage && !b.is_output; });
    Lay();
    mode_ = Mode::kReplaying;
    is_first_replay_ = true;
  } else {
    for (size_t index : live_) buffers_[index].storage.reset();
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
  std::vector<Buffer*> by_size, by_offset;
  for (size_t i = 0; i < buffers_.size(); ++i) {
    Buffer& buffer = buffers_[i];
    buffer.storage.reset();
    buffer.was_used = false;
    StepBuffers& step = steps_[buffer.first_step];
    if (step.begin == step.end) step.begin = i;
    step.end = i + 1;
    (buffer.is_output ? live_ : steps_[buffer.last_step].last_read).push_back(i);
    if (!buffer.is_output) by_size.push_back(&buffer);
  }
  std::ranges::stable_sort(by_size, std::greater(), &Buffer::bytes);
  bytes_ = 0;
  for (Buffer* buffer : by_size) {
    size_t offset = 0;
    for (const Buffer* other : by_offset) {
      if (other->last_step < buffer->first_step || buffer->last_step < other->first_step) continue;
      if (offset + buffer->bytes <= other->offset) break;
      offset = std::max(offset, Aligned(other->offset + other->bytes, place()));
    }
    buffer->offset = offset;
    by_offset.insert(std::ranges::upper_bound(by_offset, offset, {}, &Buffer::offset), buffer);
    bytes_ = std::max(bytes_, Aligned(offset + buffer->bytes, place()));
  }
  is_carved_ = false;
}

void Arena::Carve() {
  const std::shared_ptr<Storage> block = heap_.Allocate(bytes_);
  for (Buffer& buffer : buffers_) {
    if (!buffer.is_output) buffer.storage = std::make_shared<Slice>(block, buffer.offset);
  }
  is_carved_ = true;
}

}  // namespace phi::programs
