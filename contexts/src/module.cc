#include "phi/core/module.h"

#include <dlfcn.h>

#include <filesystem>
#include <set>
#include <utility>

#include "lock.h"
#include "phi/core/registry.h"

namespace phi::inline rt {
namespace {

struct Queued {
  int abi;
  void (*add)(Module&);
};

// Static initialisers fill it, and the dynamic loader runs those one at a time.
std::vector<Queued>& Queue() {
  static std::vector<Queued> queue;
  return queue;
}

std::mutex loading;

void RegisterQueued(const std::string& name, const std::vector<std::string>& reserved = {}) {
  const std::vector<Queued> queue = std::exchange(Queue(), {});
  if (queue.empty()) {
    Throw(ErrorCode::kPlugin, "it registers nothing, or this process has refused it before");
  }
  for (const Queued& queued : queue) {
    if (queued.abi == PHI_ABI_VERSION) continue;
    Throw(ErrorCode::kPlugin, "it was built for ABI ", queued.abi, " and this phi-kernels has ABI ",
          PHI_ABI_VERSION, "; build it again");
  }
  Module module{name};
  for (const Queued& queued : queue) queued.add(module);
  for (const Operator* op : module.operators) {
    if (!std::ranges::count(reserved, op->name)) continue;
    Throw(ErrorCode::kPlugin, "phi_kernels.", op->name, " is taken; rename the operator");
  }
  Registry::Add(std::move(module));
}

}  // namespace

void Module::AddKernel(const char* kernel_name, const char* signature, std::string_view backend,
                       DataLayout layout, DataType dtype,
                       void (*boxed)(const DeviceContext&, const Call&),
                       void (*body)(const KernelKey&, Kernel*)) {
  Kernel& kernel = kernels.emplace_back(kernel_name, signature,
                                        KernelKey{std::string(backend), layout, dtype}, boxed);
  body(kernel.key(), &kernel);
}

void RegisterLinkedModules(const std::string& name) {
  const Lock lock(loading);
  if (!Queue().empty()) RegisterQueued(name);
}

void LoadPlugin(const std::string& path, const std::vector<std::string>& reserved) {
  const Lock lock(loading);
  static std::set<void*> loaded;
  void* library = nullptr;
  std::string failure;
  try {
    // Absolute, since dlopen searches the system's folders for a bare name.
    const std::filesystem::path file = std::filesystem::absolute(path);
    library = dlopen(file.c_str(), RTLD_NOW | RTLD_LOCAL);
    if (!library) {
      const std::string reason = dlerror();
      const bool misses_ours = reason.find("undefined symbol: _ZN3phi") != std::string::npos;
      Throw(ErrorCode::kPlugin, reason,
            misses_ours ? "; if it was built for another ABI, build it again" : "");
    }
    if (!loaded.contains(library)) RegisterQueued(file.stem(), reserved);
    loaded.insert(library);
    return;
  } catch (const std::exception& error) {
    failure = error.what();
  }
  // Only now: the exception's code may have been in the library.
  if (library) dlclose(library);
  Throw(ErrorCode::kPlugin, "cannot load the plug-in ", path, ": ", failure);
}

}  // namespace phi::inline rt

int phi_kernels_queue_registration(int abi, void (*add)(phi::Module&)) {
  phi::Queue().push_back({abi, add});
  return 0;
}
