#include "phi/core/state.h"

#include <list>
#include <string>
#include <unordered_map>

#include "lock.h"

namespace phi::inline rt {
namespace {

constexpr size_t kEagerCapacity = 1024;

std::string_view BytesOf(const StateKey& key) {
  return {reinterpret_cast<const char*>(key.begin()), key.size() * sizeof(int64_t)};
}

}  // namespace

StateStore::~StateStore() = default;

struct StateCache::Entries {
  struct Entry {
    std::string key;
    std::shared_ptr<const void> state;
  };

  // The caller frees `dropped` after unlocking, since a state's destructor may take other locks.
  void ShrinkTo(size_t size, std::list<Entry>& dropped) {
    while (by_recency.size() > size) {
      by_key.erase(by_recency.back().key);
      dropped.splice(dropped.end(), by_recency, std::prev(by_recency.end()));
    }
  }

  std::mutex mutex;
  std::list<Entry> by_recency;
  std::unordered_map<std::string_view, std::list<Entry>::iterator> by_key;
  size_t capacity = 0, hits = 0, misses = 0;
};

StateCache::StateCache(size_t capacity) : entries_(std::make_unique<Entries>()) {
  entries_->capacity = capacity;
}

StateCache::~StateCache() = default;

std::shared_ptr<const void> StateCache::Find(const StateKey& key) {
  const Lock lock(entries_->mutex);
  const auto found = entries_->by_key.find(BytesOf(key));
  if (found == entries_->by_key.end()) {
    ++entries_->misses;
    return nullptr;
  }
  ++entries_->hits;
  auto& list = entries_->by_recency;
  list.splice(list.begin(), list, found->second);
  return found->second->state;
}

void StateCache::Insert(const StateKey& key, std::shared_ptr<const void> state) {
  std::list<Entries::Entry> dropped;
  const Lock lock(entries_->mutex);
  if (entries_->by_key.contains(BytesOf(key))) return;  // Another thread made it meanwhile.
  auto& list = entries_->by_recency;
  list.push_front({std::string(BytesOf(key)), std::move(state)});
  entries_->by_key.emplace(list.front().key, list.begin());
  entries_->ShrinkTo(entries_->capacity, dropped);
}

void StateCache::SetCapacity(size_t capacity) {
  std::list<Entries::Entry> dropped;
  const Lock lock(entries_->mutex);
  entries_->capacity = capacity;
  entries_->ShrinkTo(capacity, dropped);
}

void StateCache::Clear() {
  std::list<Entries::Entry> dropped;
  const Lock lock(entries_->mutex);
  entries_->ShrinkTo(0, dropped);
  entries_->hits = entries_->misses = 0;
}

StateCache::Info StateCache::info() const {
  const Lock lock(entries_->mutex);
  return {entries_->by_recency.size(), entries_->capacity, entries_->hits, entries_->misses};
}

StateCache& EagerStateCache() {
  // Never destroyed: other threads may still run kernels while the process exits.
  static auto* cache = new StateCache(kEagerCapacity);
  return *cache;
}

}  // namespace phi::inline rt
