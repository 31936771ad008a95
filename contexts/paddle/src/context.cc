#include "paddle/phi/api/include/context_pool.h"

namespace phi {
inline namespace rt {
namespace {

std::vector<void (*)(Module&)>& Queue() {
  static std::vector<void (*)(Module&)> queue;
  return queue;
}

}  // namespace

int QueueRegistration(void (*add)(Module&)) {
  Queue().push_back(add);
  return 0;
}

const Module& Registered() {
  // Never destroyed: other threads may still run kernels while the process exits.
  static const Module* module = [] {
    auto* all = new Module;
    for (auto* add : Queue()) add(*all);
    return all;
  }();
  return *module;
}

CallContext::CallContext() : CPUContext(CPUPlace()) {
  const auto& shared = *paddle::experimental::DeviceContextPool::Instance().Get(CPUPlace());
  SetAllocator(&shared.GetAllocator());
  SetHostAllocator(&shared.GetHostAllocator());
  SetZeroAllocator(&shared.GetZeroAllocator());
  SetHostZeroAllocator(&shared.GetHostZeroAllocator());
  SetGenerator(shared.GetGenerator());
  SetHostGenerator(shared.GetHostGenerator());
}

CallContext& CallContext::ForThisThread() {
  thread_local CallContext context;
  return context;
}

}  // namespace rt

DenseTensor CPUContext::Empty(const MetaTensor& meta) const {
  DenseTensor tensor(meta);
  Alloc(&tensor, meta.dtype());
  return tensor;
}

const Extras& CPUContext::extras() const {
  static const Extras none;
  const auto* own = dynamic_cast<const CallContext*>(this);
  return own && own->current_extras() ? *own->current_extras() : none;
}

bool CPUContext::HasDnnInput(const Extra<DenseTensor>& key) const { return HasDnnAttr(key); }

const DenseTensor* CPUContext::GetDnnInput(const Extra<DenseTensor>& key) const {
  return extras().Find(key);
}

bool CPUContext::HasDnnAttr(std::string_view name) const { return extras().Find(name) != nullptr; }

const Attribute& CPUContext::GetDnnAttr(std::string_view name) const {
  if (const Attribute* value = extras().Find(name)) return *value;
  for (const ExtraInfo* extra : Registered().extras) {
    if (extra->IsCalled(name)) return extra->default_value;
  }
  Throw(ErrorCode::kInternal, "the kernel reads the extra '", name, "', which no spec declares");
}

const DenseTensor* CPUContext::GetDnnInput(std::string_view name) const {
  return std::get_if<DenseTensor>(extras().Find(name));
}

}  // namespace phi
