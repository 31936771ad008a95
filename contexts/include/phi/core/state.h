// What a kernel keeps between calls, such as primitives and packed weights.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <memory>
#include <string_view>
#include <type_traits>

#include "phi/core/ddim.h"

namespace phi::inline rt {

// Everything that a state depends on, as a list of integers on the stack.
class StateKey {
 public:
  template <typename... Parts>
  explicit StateKey(const Parts&... parts) {
    (Add(parts), ...);
  }
  StateKey(const StateKey& other) : size_(other.size_) {
    std::memcpy(words_, other.words_, size_ * sizeof(int64_t));
  }
  StateKey& operator=(const StateKey&) = delete;

  // Takes numbers, enumerators, and ranges of them.
  template <typename T>
  void Add(const T& part) {
    if constexpr (std::is_floating_point_v<T>) {
      const double wide = part;
      int64_t bits;
      std::memcpy(&bits, &wide, sizeof bits);
      Add(bits);
    } else if constexpr (std::is_integral_v<T> || std::is_enum_v<T>) {
      if (size_ == kCapacity) Throw(ErrorCode::kInternal, "a state key is too long");
      words_[size_++] = static_cast<int64_t>(part);
    } else {
      Add(part.size());
      for (const auto& item : part) Add(item);
    }
  }

  size_t size() const { return size_; }
  const int64_t* begin() const { return words_; }
  const int64_t* end() const { return words_ + size_; }

 private:
  static constexpr size_t kCapacity = 160;
  int64_t words_[kCapacity];
  size_t size_ = 0;
};

// Supplied by whoever calls a kernel. Several threads may share a store and the states in it.
class PHI_API StateStore {
 public:
  virtual ~StateStore();
  virtual std::shared_ptr<const void> Find(const StateKey& key) = 0;
  virtual void Insert(const StateKey& key, std::shared_ptr<const void> state) = 0;

  // The state under `key`, which `make()` creates if there is none.
  template <typename Make, typename State = std::invoke_result_t<Make>>
  std::shared_ptr<const State> FindOrMake(StateKey key, Make&& make) {
    // Its address differs for each call site, so equal keys from two kernels cannot meet.
    static char call_site;
    key.Add(reinterpret_cast<intptr_t>(&call_site));
    if (auto found = Find(key)) return std::static_pointer_cast<const State>(std::move(found));
    auto state = std::make_shared<const State>(make());
    Insert(key, state);
    return state;
  }
};

// Drops the least recently used state when it is full. A dropped state lives while it is in use.
class PHI_API StateCache final : public StateStore {
 public:
  struct Info {
    size_t entries, capacity, hits, misses;
  };

  explicit StateCache(size_t capacity);
  ~StateCache() override;

  std::shared_ptr<const void> Find(const StateKey& key) override;
  void Insert(const StateKey& key, std::shared_ptr<const void> state) override;
  void SetCapacity(size_t capacity);
  void Clear();
  Info info() const;

 private:
  struct Entries;
  std::unique_ptr<Entries> entries_;
};

// The store of calls that supply none.
PHI_API StateCache& EagerStateCache();

}  // namespace phi::inline rt
