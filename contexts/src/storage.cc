#include "phi/core/storage.h"

#include <functional>
#include <mutex>
#include <set>

#include "phi/core/housekeeping.h"
#include "phi/core/threading.h"

namespace phi::inline rt {
namespace {

// A weight needs one form for each direction, and a few more when input sizes vary.
constexpr size_t kPackedFormsPerConstant = 8;

// A packed form may be frozen itself, and so leave the set while `use` drops it. Hence a recursive
// mutex, and a set whose other iterators stay valid.
void WithAllPackedForms(const std::function<void(std::set<StateCache*>&)>& use) {
  const ForkGuard guard;
  static auto* mutex = new std::recursive_mutex;
  static auto* caches = new std::set<StateCache*>;
  const std::lock_guard lock(*mutex);
  use(*caches);
}

}  // namespace

Storage::~Storage() {
  if (!packed_forms_) return;
  WithAllPackedForms([&](auto& caches) { caches.erase(packed_forms_.get()); });
}

void Storage::Freeze() {
  if (packed_forms_) return;
  writable_ = false;
  packed_forms_ = std::make_unique<StateCache>(kPackedFormsPerConstant);
  WithAllPackedForms([&](auto& caches) { caches.insert(packed_forms_.get()); });
}

size_t CountPackedForms() {
  size_t count = 0;
  WithAllPackedForms([&](auto& caches) {
    for (const StateCache* cache : caches) count += cache->info().entries;
  });
  return count;
}

void DropPackedForms() {
  WithAllPackedForms([](auto& caches) {
    for (StateCache* cache : caches) cache->Clear();
  });
}

}  // namespace phi::inline rt
