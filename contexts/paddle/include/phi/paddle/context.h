// The context that a kernel gets inside Paddle.
#pragma once

#include "phi/core/state.h"
#include "phi/core/threading.h"
#include "phi/paddle/call.h"

namespace phi::inline rt {

// Paddle's helpers exist for CPUContext alone, so that is the type that kernels see. Each thread
// has one of these behind it, which holds the extras only while a kernel runs.
class CallContext final : public CPUContext {
 public:
  class Scope {
   public:
    explicit Scope(const Extras& extras)
        : context_(ForThisThread()), outer_(std::exchange(context_.extras_, &extras)) {}
    Scope(const Scope&) = delete;
    ~Scope() { context_.extras_ = outer_; }

   private:
    CallContext& context_;
    const Extras* outer_;
  };

  static CallContext& ForThisThread();
  const Extras* current_extras() const { return extras_; }

 private:
  CallContext();

  const Extras* extras_ = nullptr;
};

}  // namespace phi::inline rt

namespace phi {

template <typename T>
bool CPUContext::HasDnnAttr(const Extra<T>& key) const {
  return extras().Find(key) != nullptr;
}

template <typename T>
const T& CPUContext::GetDnnAttr(const Extra<T>& key) const {
  return extras().Get(key);
}

template <typename Make>
auto CPUContext::State(StateKey key, Make&& make) const {
  key.Add(NumThreads());
  return EagerStateCache().FindOrMake(key, std::forward<Make>(make));
}

}  // namespace phi
