// How a library adds to the registry. Its static initialisers only queue functions, which run once
// the library is loaded and its ABI is known to fit.
#pragma once

#include <deque>
#include <functional>
#include <string>
#include <vector>

#include "phi/core/kernel.h"

namespace phi::inline rt {

// Sees every kernel that is or will be registered, and may derive others from it, which are tried
// after all registered ones. It must not throw.
using KernelAdapter =
    std::function<void(const Operator& op, const Kernel& registered, std::deque<Kernel>& derived)>;

// Everything that one library registers. The registry takes all of it or none.
struct PHI_API Module {
  // Out of line, since it is called for every dtype of every kernel.
  void AddKernel(const char* kernel_name, const char* signature, std::string_view backend,
                 DataLayout layout, DataType dtype,
                 void (*boxed)(const DeviceContext&, const Call&),
                 void (*body)(const KernelKey&, Kernel*));

  std::string name;
  std::vector<const ExtraInfo*> extras = {};
  std::vector<const Operator*> operators = {};
  std::vector<Backend> backends = {};
  std::vector<Kernel> kernels = {};
  std::vector<KernelAdapter> kernel_adapters = {};
};

// Registers what the libraries that are linked into the program have queued.
PHI_API void RegisterLinkedModules(const std::string& name);
// Opens a shared library and registers its contents. Loading one again does nothing. It is
// refused if it has an operator with one of the `reserved` names.
PHI_API void LoadPlugin(const std::string& path, const std::vector<std::string>& reserved = {});

}  // namespace phi::inline rt

// The one function whose signature is the same in every ABI.
extern "C" PHI_API int phi_kernels_queue_registration(int abi, void (*add)(phi::Module&));

#define PHI_REGISTER_AS(function, module)                           \
  static void function(::phi::Module&);                             \
  [[maybe_unused]] static const int PHI_CONCAT(function, _queued) = \
      ::phi_kernels_queue_registration(PHI_ABI_VERSION, &function); \
  static void function(::phi::Module& module)

// PHI_REGISTER(module) { module.backends.push_back(...); }
#define PHI_REGISTER(module) PHI_REGISTER_AS(PHI_CONCAT(phi_register_, __COUNTER__), module)
