#include "phi/core/registry.h"

#include <algorithm>
#include <map>
#include <memory>
#include <ranges>

#include "lock.h"

namespace phi::inline rt {
namespace {

using KernelList = std::vector<const Kernel*>;

// Owns every snapshot, module and kernel list, since a reader may still hold an old one.
struct History {
  std::mutex mutex;
  std::vector<std::shared_ptr<const void>> kept;
  const Registry empty{};
  std::atomic<const Registry*> current{&empty};
};

History& GetHistory() {
  static auto* history = new History;
  return *history;
}

template <typename T>
const T* FindByName(const std::vector<const T*>& items, std::string_view name) {
  const auto found = std::ranges::find(items, name, &T::name);
  return found == items.end() ? nullptr : *found;
}

template <typename T>
const T& GetByName(const std::vector<const T*>& items, std::string_view name, const char* kind) {
  if (const T* item = FindByName(items, name)) return *item;
  std::vector<std::string> names;
  for (const T* item : items) names.push_back(item->name);
  std::ranges::sort(names);
  Throw(ErrorCode::kInvalidArgument, "no ", kind, " is named '", name, "'",
        SuggestOrList(name, names, "there are"));
}

template <typename T>
void AddUnique(std::vector<const T*>& items, const T* item, const char* kind) {
  if (FindByName(items, item->name)) {
    Throw(ErrorCode::kPlugin, "the ", kind, " '", item->name, "' is already registered");
  }
  items.push_back(item);
}

// The latest registration goes first, so that a plug-in can stand in for a built-in kernel.
void Prepend(KernelList& list, const Kernel& kernel, const Operator& op) {
  if (kernel.signature() != op.signature) {
    Throw(ErrorCode::kPlugin, "its ", op.kernel_name, " kernel takes (", kernel.signature(),
          "), but the spec here says (", op.signature, "); build it again");
  }
  const KernelKey& key = kernel.key();
  for (const Kernel* other : list) {
    if (!other->is_derived() && other->name() == kernel.name() &&
        other->key().backend == key.backend && other->key().layout == key.layout &&
        other->key().dtype == key.dtype) {
      Throw(ErrorCode::kPlugin, op.kernel_name, " already has an implementation '", kernel.name(),
            "' for ", key.backend, ", ", NameOf(key.layout), ", ", key.dtype,
            "; give this one another name");
    }
  }
  list.insert(list.begin(), &kernel);
}

void Publish(const Operator& op, const std::shared_ptr<KernelList>& list) {
  GetHistory().kept.push_back(list);
  op.kernel_list.store(list.get(), std::memory_order_release);
}

}  // namespace

const char* NameOf(DataLayout layout) {
  constexpr const char* kNames[] = {"ALL_LAYOUT", "STRIDED", "ONEDNN"};
  return kNames[static_cast<int>(layout)];
}

const Registry& Registry::Current() {
  return *GetHistory().current.load(std::memory_order_acquire);
}

void Registry::Add(Module contents) {
  History& history = GetHistory();
  const Lock lock(history.mutex);
  const auto module = std::make_shared<Module>(std::move(contents));
  const auto next = std::make_shared<Registry>(Current());

  for (const ExtraInfo* extra : module->extras) AddUnique(next->extras_, extra, "extra");
  for (const Operator* op : module->operators) AddUnique(next->operators_, op, "operator");
  for (Backend& backend : module->backends) {
    // Looked up before this one is added, so that fallbacks cannot form a ring.
    if (!backend.fallback_name.empty()) backend.fallback = &next->GetBackend(backend.fallback_name);
    AddUnique(next->backends_, &backend, "backend");
  }
  std::ranges::stable_sort(next->backends_, std::greater{}, &Backend::priority);
  std::ranges::sort(next->operators_, {}, &Operator::name);

  const size_t first_new_adapter = next->adapters_.size();
  for (const KernelAdapter& adapter : module->kernel_adapters) next->adapters_.push_back(&adapter);

  std::multimap<std::string_view, const Operator*> users;
  for (const Operator* op : next->operators_) users.emplace(op->kernel_name, op);
  std::map<const Operator*, std::shared_ptr<KernelList>> lists;
  std::ranges::stable_sort(module->kernels, {}, &Kernel::priority);
  for (Kernel& kernel : module->kernels) {
    kernel.backend_ = &next->GetBackend(kernel.key().backend);
    if (kernel.name_.empty()) kernel.name_ = module->name;
    const auto [first, last] = users.equal_range(kernel.kernel_name());
    if (first == last) {
      Throw(ErrorCode::kPlugin, "no operator has the kernel '", kernel.kernel_name(), "'");
    }
    for (const auto& [name, op] : std::ranges::subrange(first, last)) {
      auto& list = lists[op];
      if (!list) list = std::make_shared<KernelList>(op->kernels());
      Prepend(*list, kernel, *op);
    }
  }

  history.kept.insert(history.kept.end(), {module, next});
  history.current.store(next.get(), std::memory_order_release);
  for (const auto& [op, list] : lists) Publish(*op, list);
  next->Derive(first_new_adapter, module->kernels);
}

void Registry::Derive(size_t first_new, const std::vector<Kernel>& added) const {
  const auto is_added = [&](const Kernel* kernel) {
    return !std::less{}(kernel, added.data()) && std::less{}(kernel, added.data() + added.size());
  };
  const auto derived = std::make_shared<std::deque<Kernel>>();
  GetHistory().kept.push_back(derived);
  for (const Operator* op : operators_) {
    const size_t known = derived->size();
    for (const Kernel* kernel : op->kernels()) {
      if (kernel->is_derived()) break;
      for (size_t i = is_added(kernel) ? 0 : first_new; i < adapters_.size(); ++i) {
        (*adapters_[i])(*op, *kernel, *derived);
      }
    }
    if (derived->size() == known) continue;
    const auto list = std::make_shared<KernelList>(op->kernels());
    auto position = std::ranges::find_if(*list, &Kernel::is_derived);
    for (size_t i = known; i < derived->size(); ++i) {
      (*derived)[i].is_derived_ = true;
      position = list->insert(position, &(*derived)[i]) + 1;
    }
    Publish(*op, list);
  }
}

const Operator& Registry::GetOperator(std::string_view name) const {
  return GetByName(operators_, name, "operator");
}

const Backend& Registry::GetBackend(std::string_view name) const {
  return GetByName(backends_, name, "backend");
}

}  // namespace phi::inline rt
